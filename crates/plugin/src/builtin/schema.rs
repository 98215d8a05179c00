//! The schemas of the built-in provider.

use std::sync::{Arc, LazyLock};

use terrane_addr::Mode;
use terrane_provider::{Capabilities, FunctionParameter, FunctionSchema, ProviderSchema};
use terrane_schema::{Attribute, Block, IdentitySchema, ResourceSchema};
use terrane_value::{Str, Type};

const DATA: &str = "terraform_data";
const REMOTE_STATE: &str = "terraform_remote_state";

/// The name, parameter, parameter type, result type and summary of each function.
const FUNCTIONS: [(&str, &str, Type, Type, &str); 3] = [
    ("decode_tfvars", "src", Type::String, Type::Dynamic, "Reads the text of a `.tfvars` file as an object"),
    ("encode_expr", "value", Type::Dynamic, Type::String, "Writes a value as an expression"),
    ("encode_tfvars", "value", Type::Dynamic, Type::String, "Writes an object as the text of a `.tfvars` file"),
];

struct Schemas {
    data: Arc<ResourceSchema>,
    remote_state: Arc<ResourceSchema>,
}

pub fn schema() -> Arc<dyn ProviderSchema> {
    static SCHEMAS: LazyLock<Arc<Schemas>> =
        LazyLock::new(|| Arc::new(Schemas { data: Arc::new(data()), remote_state: Arc::new(remote_state()) }));
    SCHEMAS.clone()
}

fn data() -> ResourceSchema {
    let block = Block::of_attributes([
        ("id", Attribute::computed(Type::String)),
        ("input", Attribute::optional(Type::Dynamic)),
        ("output", Attribute::computed(Type::Dynamic)),
        ("triggers_replace", Attribute::optional(Type::Dynamic)),
    ]);
    let identity = Block::of_attributes([("id", Attribute::required(Type::String))]);
    ResourceSchema { version: 0, block, identity: Some(IdentitySchema { version: 0, block: identity }) }
}

fn remote_state() -> ResourceSchema {
    let attributes = [
        ("backend", Attribute::required(Type::String), "The kind of backend that holds the state, such as `s3`."),
        ("config", Attribute::optional(Type::Dynamic), "An object with the arguments of that `backend` block."),
        ("defaults", Attribute::optional(Type::Dynamic), "Values for outputs that the state lacks."),
        ("outputs", Attribute::computed(Type::Dynamic), "The outputs of the state's root module."),
        ("workspace", Attribute::optional(Type::String), "The workspace to read, if not `default`."),
    ];
    let block = Block::of_attributes(attributes.map(|(name, mut attribute, description)| {
        (attribute.docs.description, attribute.docs.markdown) = (description.into(), true);
        (name, attribute)
    }));
    ResourceSchema { version: 0, block, identity: None }
}

impl ProviderSchema for Schemas {
    fn config(&self) -> Arc<Block> {
        Arc::default()
    }

    fn meta(&self) -> Option<Arc<Block>> {
        None
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<ResourceSchema>> {
        match (mode, type_name) {
            (Mode::Managed, DATA) => Some(self.data.clone()),
            (Mode::Data, REMOTE_STATE) => Some(self.remote_state.clone()),
            _ => None,
        }
    }

    fn resource_types(&self, mode: Mode) -> Vec<Str> {
        match mode {
            Mode::Managed => vec![DATA.into()],
            Mode::Data => vec![REMOTE_STATE.into()],
            _ => Vec::new(),
        }
    }

    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        let (_, name, ty, returns, summary) = FUNCTIONS.into_iter().find(|function| function.0 == name)?;
        let parameter = FunctionParameter {
            name: name.into(),
            ty,
            allow_null: false,
            allow_unknown: false,
            description: Str::new(),
        };
        Some(Arc::new(FunctionSchema {
            parameters: vec![parameter],
            variadic: None,
            returns,
            summary: summary.into(),
            description: Str::new(),
            deprecation_message: Str::new(),
        }))
    }

    fn function_names(&self) -> Vec<Str> {
        FUNCTIONS.map(|function| function.0.into()).into()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { plan_destroy: false, move_state: true, generate_config: false }
    }
}
