//! The generated configuration, the edits to it, and its rendering as HCL.

use std::collections::{BTreeMap, BTreeSet};

/// Identifies a resource block across renames. A block refers only to blocks with lower ids.
pub type BlockId = usize;

pub const SECRET_PREFIX: &str = "Hunter2-Secret";

/// Objects that exist from the start and that no state tracks. The `value` of the first is the name of the second.
pub const EXTERNAL_NAMES: [&str; 2] = ["external", "external-gate"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub block: BlockId,
    pub index: usize,
}

impl Instance {
    /// Parses an object's name or id, which starts with `bBLOCK.INDEX.`.
    pub fn parse(name: &str) -> Option<Instance> {
        let mut parts = name.strip_prefix('b')?.split('.');
        Some(Instance { block: parts.next()?.parse().ok()?, index: parts.next()?.parse().ok()? })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repetition {
    Single,
    Count(usize),
    /// A count of at least 1 that is unknown while a dependency has a pending change.
    UnknownCount(usize),
}

/// A data source that finds the object of another block by its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lookup {
    /// Read during apply if the block has a pending change.
    Direct(BlockId),
    /// Read during plan, even if the object does not exist yet.
    ThroughLocal(BlockId),
}

impl Lookup {
    fn get_source(self) -> BlockId {
        let (Lookup::Direct(source) | Lookup::ThroughLocal(source)) = self;
        source
    }
}

/// What a command must read before the provider finds a block's objects, like a tunnel or a mount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    DataSource,
    Resource(BlockId),
}

#[derive(Clone, Debug)]
pub struct Block {
    /// The earlier labels, each with a `moved` block, and then the current one.
    pub labels: Vec<String>,
    pub repetition: Repetition,
    /// The blocks whose object ids are in `value`.
    pub dependencies: BTreeSet<BlockId>,
    pub lookup: Option<Lookup>,
    pub gate: Option<Gate>,
    pub trigger: Option<BlockId>,
    /// Part of `name`, so a change replaces the objects.
    pub generation: usize,
    /// Part of `value`, so a change updates the objects.
    pub revision: usize,
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub has_failing_precondition: bool,
    /// Whether `value` holds the secret, which the provider copies to `computed`.
    pub is_sensitive: bool,
}

impl Block {
    pub fn get_address(&self) -> String {
        format!("test_object.{}", self.labels.last().unwrap())
    }

    pub fn get_instance_address(&self, index: usize) -> String {
        match self.repetition {
            Repetition::Single => self.get_address(),
            _ => format!("{}[{index}]", self.get_address()),
        }
    }

    pub fn count_instances(&self) -> usize {
        match self.repetition {
            Repetition::Single => 1,
            Repetition::Count(count) | Repetition::UnknownCount(count) => count,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Edit {
    Update(BlockId),
    Replace(BlockId),
    Add(BlockId, Block),
    Remove(BlockId),
    Rename(BlockId, String),
    SetRepetition(BlockId, Repetition),
    SetDependencies(BlockId, BTreeSet<BlockId>),
    SetTrigger(BlockId, Option<BlockId>),
    ToggleCreateBeforeDestroy(BlockId),
    TogglePreventDestroy(BlockId),
    BreakPrecondition(BlockId),
    RotateSecret,
    /// Removes every `prevent_destroy` and failing precondition.
    ClearGuards,
    EnableCreateBeforeDestroy,
    MakeLookupsDirect,
}

#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub blocks: BTreeMap<BlockId, Block>,
    pub secret_version: usize,
    /// Whether a `terraform_data` copies the secret to its `output`.
    pub has_secret_copy: bool,
}

impl Configuration {
    /// The name of the object that `instance` should have, if it is declared.
    pub fn get_expected_name(&self, instance: Instance) -> Option<String> {
        let block = self.blocks.get(&instance.block)?;
        let name = format!("b{}.{}.g{}", instance.block, instance.index, block.generation);
        (instance.index < block.count_instances()).then_some(name)
    }

    pub fn get_trigger(&self, block: BlockId) -> Option<BlockId> {
        self.blocks.get(&block)?.trigger
    }

    pub fn has_failing_precondition(&self) -> bool {
        self.blocks.values().any(|block| block.has_failing_precondition && block.count_instances() > 0)
    }

    fn get_block_mut(&mut self, id: BlockId) -> &mut Block {
        self.blocks.get_mut(&id).unwrap()
    }

    pub fn apply_edit(&mut self, edit: Edit) {
        match edit {
            Edit::Update(id) => self.get_block_mut(id).revision += 1,
            Edit::Replace(id) => self.get_block_mut(id).generation += 1,
            Edit::Add(id, block) => drop(self.blocks.insert(id, block)),
            Edit::Remove(id) => self.remove_block(id),
            Edit::Rename(id, label) => self.get_block_mut(id).labels.push(label),
            Edit::SetRepetition(id, repetition) => self.get_block_mut(id).repetition = repetition,
            Edit::SetDependencies(id, dependencies) => {
                let block = self.get_block_mut(id);
                block.gate.take_if(|gate| matches!(gate, Gate::Resource(source) if !dependencies.contains(source)));
                block.dependencies = dependencies;
            }
            Edit::SetTrigger(id, trigger) => self.get_block_mut(id).trigger = trigger,
            Edit::ToggleCreateBeforeDestroy(id) => self.get_block_mut(id).create_before_destroy ^= true,
            Edit::TogglePreventDestroy(id) => self.get_block_mut(id).prevent_destroy ^= true,
            Edit::BreakPrecondition(id) => self.get_block_mut(id).has_failing_precondition = true,
            Edit::RotateSecret => self.secret_version += 1,
            Edit::ClearGuards => {
                for block in self.blocks.values_mut() {
                    block.prevent_destroy = false;
                    block.has_failing_precondition = false;
                }
            }
            Edit::EnableCreateBeforeDestroy => {
                self.blocks.values_mut().for_each(|block| block.create_before_destroy = true);
            }
            Edit::MakeLookupsDirect => {
                for block in self.blocks.values_mut() {
                    block.lookup = block.lookup.map(|lookup| Lookup::Direct(lookup.get_source()));
                }
            }
        }
    }

    fn remove_block(&mut self, id: BlockId) {
        self.blocks.remove(&id);
        for block in self.blocks.values_mut() {
            block.dependencies.remove(&id);
            block.lookup.take_if(|lookup| lookup.get_source() == id);
            block.gate.take_if(|gate| *gate == Gate::Resource(id));
            block.trigger.take_if(|source| *source == id);
        }
    }

    pub fn render_variables(&self) -> String {
        format!("secret = \"{SECRET_PREFIX}-{}\"\n", self.secret_version)
    }

    pub fn render(&self) -> String {
        let mut lines = vec![r#"variable "secret" { sensitive = true }"#.to_owned()];
        lines.push("locals { is_allowed = false }".into());
        if self.has_secret_copy {
            lines.push(r#"resource "terraform_data" "copy" { input = var.secret }"#.into());
        }
        if self.blocks.values().any(|block| block.gate == Some(Gate::DataSource)) {
            // Two reads in sequence, so that a refresh that does not wait for them always comes first.
            lines.push(format!(r#"data "test_object" "external" {{ name = "{}" }}"#, EXTERNAL_NAMES[0]));
            lines.push(r#"data "test_object" "gate" { name = data.test_object.external.value }"#.into());
        }
        for (id, block) in &self.blocks {
            lines.extend(self.render_lookup(*id, block));
            for pair in block.labels.windows(2) {
                lines.push(format!("moved {{\n  from = test_object.{}\n  to = test_object.{}\n}}", pair[0], pair[1]));
            }
            lines.push(format!("resource \"test_object\" \"{}\" {{", block.labels.last().unwrap()));
            lines.extend(self.render_arguments(*id, block).iter().map(|line| format!("  {line}")));
            lines.push("  lifecycle {".into());
            lines.extend(self.render_lifecycle(block).iter().map(|line| format!("    {line}")));
            lines.push("  }\n}".into());
        }
        lines.join("\n") + "\n"
    }

    fn render_lookup(&self, id: BlockId, block: &Block) -> Option<String> {
        let lookup = block.lookup?;
        let name = format!("{}.name", self.blocks[&lookup.get_source()].get_address());
        Some(match lookup {
            Lookup::Direct(_) => format!("data \"test_object\" \"d{id}\" {{ name = {name} }}"),
            Lookup::ThroughLocal(_) => {
                format!("locals {{ name_{id} = {name} }}\ndata \"test_object\" \"d{id}\" {{ name = local.name_{id} }}")
            }
        })
    }

    fn render_arguments(&self, id: BlockId, block: &Block) -> Vec<String> {
        let render_references = |attribute: &str| -> Vec<String> {
            let addresses = block.dependencies.iter().map(|dependency| self.blocks[dependency].get_address());
            addresses.map(|address| format!("{address}[*].{attribute}")).collect()
        };
        let mut lines = Vec::new();
        let mut index = "${count.index}";
        match block.repetition {
            Repetition::Single => index = "0",
            Repetition::Count(count) => lines.push(format!("count = {count}")),
            Repetition::UnknownCount(count) => {
                let inputs = render_references("computed").join(", ");
                lines.push(format!("count = length(md5(jsonencode([{inputs}]))) - 32 + {count}"));
            }
        }
        lines.push(format!("name = \"b{id}.{index}.g{}\"", block.generation));

        let mut words = vec![format!("\"r{}\"", block.revision)];
        words.extend(render_references("id"));
        if block.lookup.is_some() {
            words.push(format!("data.test_object.d{id}.name"));
        }
        if block.gate == Some(Gate::DataSource) {
            words.push("data.test_object.gate.name".into());
        }
        if block.is_sensitive {
            words.push("var.secret".into());
        }
        lines.push(format!("value = join(\" \", flatten([{}]))", words.join(", ")));
        lines
    }

    fn render_lifecycle(&self, block: &Block) -> Vec<String> {
        let mut lines = Vec::new();
        if block.create_before_destroy {
            lines.push("create_before_destroy = true".into());
        }
        if block.prevent_destroy {
            lines.push("prevent_destroy = true".into());
        }
        if let Some(source) = block.trigger {
            lines.push(format!("replace_triggered_by = [{}]", self.blocks[&source].get_address()));
        }
        if block.has_failing_precondition {
            let precondition = ["precondition {", "  condition = local.is_allowed", "  error_message = \"No.\"", "}"];
            lines.extend(precondition.map(String::from));
        }
        lines
    }
}
