//! A tree of labels, drawn with box-drawing characters.

pub struct TreeNode {
    pub label: String,
    pub children: Vec<TreeNode>,
}

/// `nodes` are the children of the root, which is drawn as a dot.
pub fn tree(out: &mut String, nodes: &[TreeNode]) {
    out.push_str(".\n");
    write_nodes(out, nodes, "");
}

fn write_nodes(out: &mut String, nodes: &[TreeNode], indent: &str) {
    for (index, node) in nodes.iter().enumerate() {
        // Terraform and OpenTofu pad the vertical line with non-breaking spaces.
        let (branch, child_indent) =
            if index + 1 == nodes.len() { ("└── ", "    ") } else { ("├── ", "│\u{a0}\u{a0} ") };
        out.extend([indent, branch, node.label.trim_end(), "\n"]);
        write_nodes(out, &node.children, &format!("{indent}{child_indent}"));
    }
}
