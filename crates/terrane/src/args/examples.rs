//! One use of each command, for its help.

const EXAMPLES: &[&str] = &[
    "apply -var=size=3",
    "completions bash",
    "console -var-file=prod.tfvars",
    "destroy -target=module.cache",
    "fmt -recursive -check",
    "force-unlock 9db590f1-b6fe-c5f2-2678-8804f089deba",
    "get -update",
    "graph -format=mermaid",
    "import aws_instance.web i-0abc1234",
    "init -backend-config=prod.tfbackend",
    "login registry.example.com",
    "logout registry.example.com",
    "metadata functions -json",
    "modules -json",
    "output -raw address",
    "plan -out=release.plan",
    "providers",
    "providers lock -platform=linux_amd64 -platform=darwin_arm64",
    "providers mirror ./mirror",
    "providers schema -json",
    "query -generate-config-out=found.tf",
    "refresh -target=aws_instance.web",
    "schema aws_instance.root_block_device",
    "show -format=markdown release.plan",
    "state list module.network",
    "state identities -json module.network",
    "state mv aws_instance.old aws_instance.new",
    "state pull",
    "state push restored.tfstate",
    "state replace-provider hashicorp/aws registry.example.com/acme/aws",
    "state rm -dry-run aws_instance.web",
    "state show aws_instance.web",
    "taint aws_instance.web",
    "test -filter=tests/network.tftest.hcl",
    "untaint aws_instance.web",
    "validate -json",
    "version -json",
    "why -plan=release.plan module.db.aws_db_instance.main",
    "workspace delete staging",
    "workspace list",
    "workspace new staging",
    "workspace select -or-create staging",
    "workspace show",
];

/// For a group of commands, that of its first.
pub fn example(path: &[String]) -> Option<&'static str> {
    let starts = |example: &&str| example.split(' ').take(path.len()).eq(path.iter().map(String::as_str));
    EXAMPLES.iter().copied().find(starts)
}

#[cfg(test)]
mod tests {
    use clap::{Command, CommandFactory};

    use super::*;
    use crate::args::Cli;
    use crate::args::normalize::{Request, normalize};

    fn check(root: &Command, command: &Command, path: Vec<String>) {
        let example = example(&path).unwrap_or_else(|| panic!("{path:?} has no example"));
        let request = normalize(root, example.split(' ').map(str::to_owned).collect(), |_| None);
        assert!(
            matches!(request, Ok(Request::Run(words)) if root.clone().try_get_matches_from(&words).is_ok()),
            "{example}"
        );
        for child in command.get_subcommands().filter(|child| !child.is_hide_set()) {
            check(root, child, path.iter().cloned().chain([child.get_name().to_owned()]).collect());
        }
    }

    #[test]
    fn every_command_has_an_example_that_it_accepts() {
        check(&Cli::command(), &Cli::command(), Vec::new());
    }
}
