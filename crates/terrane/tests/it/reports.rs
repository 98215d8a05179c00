//! `show -format`.

use expect_test::expect;

use crate::directory::Directory;

const MAIN: &str = r#"
variable "word" { default = "old" }
variable "password" {
  default   = "swordfish"
  sensitive = true
}
resource "terraform_data" "base" { triggers_replace = var.word }
resource "terraform_data" "idle" { depends_on = [terraform_data.base] }
resource "terraform_data" "odd" {
  for_each = toset(var.word == "old" ? [] : ["</summary><script>x</script>"])
  input    = { text = "a\n```\n<img src=x>", password = var.password }
}
"#;

fn report(main: &str, format: &str) -> String {
    let directory = Directory::new(main);
    directory.ok("apply -auto-approve");
    directory.ok("plan -var word=new -out=saved");
    directory.ok(&format!("show -format={format} saved"))
}

#[test]
fn a_comment_puts_replacements_first_and_keeps_values_in_their_fence() {
    let lines = report(MAIN, "markdown").lines().filter(|line| !line.contains(" id ")).collect::<Vec<_>>().join("\n");
    expect![[r####"
        ### Plan: 2 to add, 0 to change, 1 to destroy.

        | Module | replace | create |
        |---|--:|--:|
        | `(root)` | 1 | 1 |

        <details><summary>Changes, with destroys and replacements first</summary>

        ````diff
          # terraform_data.base must be replaced
        -/+ resource "terraform_data" "base" {
        !       triggers_replace = "old" -> "new"
            }

          # terraform_data.odd["</summary><script>x</script>"] will be created
        +   resource "terraform_data" "odd" {
        +       input  = {
        +           password = (sensitive value)
        +           text     = <<-EOT
                        a
                        ```
                        <img src=x>
                    EOT
                }
        +       output = (known after apply)
            }
        ````

        </details>"####]]
    .assert_eq(&lines);
}

#[test]
fn a_comment_fits_githubs_limit_and_says_what_it_leaves_out() {
    let main = "variable \"word\" { default = 0 }\nresource \"terraform_data\" \"a\" {\n count = var.word == \"new\" ? 600 : 0\n}";
    let comment = report(main, "markdown");
    assert!(comment.len() < 65_536 && comment.contains("more changes do not fit"), "{}", comment.len());
}

#[test]
fn a_page_keeps_values_as_text_hides_secrets_and_draws_dependents() {
    let page = report(MAIN, "html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img") && !page.contains("swordfish"));
    assert_eq!(page.matches("<script>").count(), 1);
    assert!(page.contains("terraform_data.idle: no change"));
}

#[test]
fn a_page_connects_blocks_that_are_no_longer_declared() {
    let directory = Directory::new(MAIN);
    directory.ok("apply -auto-approve");
    directory.write("main.tf", "");
    directory.ok("plan -out=saved");
    assert_eq!(directory.ok("show -format=html saved").matches("<path").count(), 1);
}

#[test]
fn a_graph_can_be_drawn_for_mermaid() {
    let expected = "flowchart RL\n  r0[\"terraform_data.base\"]\n  r1[\"terraform_data.idle\"]\n  r2[\"terraform_data.odd\"]\n  r1 --> r0\n";
    assert_eq!(Directory::new(MAIN).ok("graph -format=mermaid"), expected);
}
