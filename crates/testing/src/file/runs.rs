//! Decodes `run` blocks.

use terrane_addr::Target;
use terrane_config::{Content, ModuleCall, Shape};
use terrane_plan::{PlanMode, PlanOptions};
use terrane_syntax::{Block, Label, StepKind, Traversal};

use super::{Decoder, Run};

const RUN: Shape = Shape {
    required: &[],
    optional: &["command", "providers", "expect_failures", "state_key", "parallel"],
    blocks: &[
        ("plan_options", &[]),
        ("variables", &[]),
        ("module", &[]),
        ("assert", &[]),
        ("override_resource", &[]),
        ("override_data", &[]),
        ("override_module", &[]),
    ],
};

const PLAN_OPTIONS: Shape = Shape { optional: &["mode", "refresh", "replace", "target"], ..Shape::EMPTY };

impl Decoder<'_> {
    pub(super) fn run(&mut self, block: Block) -> Run {
        let name = self.parts.name(&block, "Invalid run block name");
        let mut content = self.exact(block.body, &RUN);
        self.parts.flag(&content, "parallel");
        let expected = self.references(&content, "expect_failures");
        Run {
            name,
            applies: self.choice(&content, "command", ["apply", "plan"], "Invalid \"command\" keyword") != Some(false),
            options: self.single(&mut content, "plan_options").map(|block| self.options(block)).unwrap_or_default(),
            variables: self.variables(&mut content),
            module: self.single(&mut content, "module").and_then(|call| self.helper(call, &block.labels[0])),
            providers: content.get("providers").map(|given| self.parts.passed(&given.expr)).unwrap_or_default(),
            assertions: self.parts.conditions(&mut content, "assert"),
            expected_failures: expected.iter().filter_map(|name| Some((self.checkable(name)?, name.span))).collect(),
            overrides: self.overrides(&mut content),
            state_key: self.parts.text(&content, "state_key").filter(|key| !key.is_empty()),
        }
    }

    fn references(&mut self, content: &Content, name: &str) -> Vec<Traversal> {
        content.get(name).map(|list| self.parts.traversals(&list.expr)).unwrap_or_default()
    }

    fn options(&mut self, block: Block) -> PlanOptions {
        let content = self.exact(block.body, &PLAN_OPTIONS);
        let is_normal = self.choice(&content, "mode", ["normal", "refresh-only"], "Invalid \"mode\" keyword");
        let mode = if is_normal == Some(false) { PlanMode::RefreshOnly } else { PlanMode::Normal };
        let skip_refresh = self.parts.flag(&content, "refresh") == Some(false);
        if let Some(refresh) = content.get("refresh").filter(|_| skip_refresh && mode == PlanMode::RefreshOnly) {
            self.error("Incompatible plan options", refresh.span, "A refresh-only run cannot go without a refresh.");
        }
        let [targets, replace] = ["target", "replace"].map(|name| {
            let references = self.references(&content, name);
            let parsed =
                references.iter().filter_map(|name| self.parts.diagnostics().take(Target::from_traversal(name)));
            parsed.map(|target| target.to_string()).collect()
        });
        PlanOptions { mode, skip_refresh, targets, replace, ..PlanOptions::default() }
    }

    /// The module is installed as if a call named after the run asked for it.
    fn helper(&mut self, block: Block, run: &Label) -> Option<ModuleCall> {
        let content = self.exact(block.body.clone(), &Shape { optional: &["source", "version"], ..Shape::EMPTY });
        if content.get("source").is_none() {
            self.error("Missing \"source\" attribute for module block", block.header, "Say which module to run.");
            return None;
        }
        self.parts.declare(Block { labels: vec![run.clone()], ..block });
        self.parts.module().calls.pop().map(|(_, call)| call)
    }

    /// The address of something that can have conditions, as the engine spells it.
    fn checkable(&mut self, reference: &Traversal) -> Option<String> {
        let root = reference.root.as_str();
        let addr = match (root, reference.steps.first().map(|step| &step.kind)) {
            ("var" | "output" | "check", Some(StepKind::Attr(name))) => Some(format!("{root}.{name}")),
            ("local" | "module" | "run" | "path" | "terraform" | "count" | "each" | "self", _) => None,
            _ => {
                // An attribute may follow the address, and changes nothing.
                let longest = (1..=reference.steps.len().min(MAX_ADDRESS_STEPS)).rev().find_map(|count| {
                    let steps = reference.steps[..count].to_vec();
                    Target::from_traversal(&Traversal { steps, ..reference.clone() }).ok()
                });
                longest.filter(|target| target.resource().is_some()).map(|target| target.to_string())
            }
        };
        if addr.is_none() {
            let detail = "Only a variable, an output, a check, a resource or a data source has conditions to fail.";
            self.error("Invalid `expect_failures` reference", reference.span, detail);
        }
        addr
    }
}

/// As in `data.TYPE.NAME[KEY]`.
const MAX_ADDRESS_STEPS: usize = 3;
