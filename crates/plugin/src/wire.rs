//! The messages of plugin protocols 5 and 6, as far as we use them. The two differ only in the names of some
//! methods and in the last fields of an attribute's schema. Public so that the test provider can use them.

use std::collections::BTreeMap;

use bytes::Bytes;

/// The variable, and its value, by which a provider knows that it was started as a plugin.
pub const MAGIC_COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");

pub const SHUTDOWN_PATH: &str = "/plugin.GRPCController/Shutdown";
pub const STDIO_PATH: &str = "/plugin.GRPCStdio/StreamStdio";

pub const SEVERITY_ERROR: i32 = 1;
pub const SEVERITY_WARNING: i32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5 = 5,
    V6 = 6,
}

impl Protocol {
    pub fn from_number(number: u64) -> Option<Protocol> {
        [Protocol::V5, Protocol::V6].into_iter().find(|protocol| *protocol as u64 == number)
    }
}

macro_rules! methods {
    ($($name:ident $(= $old:ident)?,)*) => {
        /// Named as in protocol 6.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Method { $($name,)* }

        impl Method {
            pub const ALL: &[Method] = &[$(Method::$name,)*];

            pub fn path(self, protocol: Protocol) -> &'static str {
                match (self, protocol) {
                    $((Method::$name, Protocol::V5) => methods!(@path 5 $($old)? $name),)*
                    $((Method::$name, Protocol::V6) => methods!(@path 6 $name),)*
                }
            }
        }
    };
    (@path $version:literal $name:ident $($newer:ident)?) => {
        concat!("/tfplugin", $version, ".Provider/", stringify!($name))
    };
}

methods! {
    GetProviderSchema = GetSchema,
    GetResourceIdentitySchemas,
    ValidateProviderConfig = PrepareProviderConfig,
    ValidateResourceConfig = ValidateResourceTypeConfig,
    ValidateDataResourceConfig = ValidateDataSourceConfig,
    ValidateEphemeralResourceConfig,
    UpgradeResourceState,
    UpgradeResourceIdentity,
    ConfigureProvider = Configure,
    ReadResource,
    PlanResourceChange,
    ApplyResourceChange,
    ImportResourceState,
    MoveResourceState,
    ReadDataSource,
    OpenEphemeralResource,
    RenewEphemeralResource,
    CloseEphemeralResource,
    GenerateResourceConfig,
    ValidateActionConfig,
    PlanAction,
    InvokeAction,
    ValidateListResourceConfig,
    ListResource,
    CallFunction,
    StopProvider = Stop,
}

/// Each field reads `number name: RustType as (protobuf type)`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$note:meta])* $tag:literal $field:ident: $ty:ty as ($($kind:tt)*),)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $($(#[$note])* #[prost($($kind)*, tag = $tag)] pub $field: $ty,)* }
    )*};
}

messages! {
    DynamicValue {
        1 msgpack: Bytes as (bytes = "bytes"),
        2 json: Bytes as (bytes = "bytes"),
    }
    IdentityData { 1 value: Option<DynamicValue> as (message, optional), }
    Diagnostic {
        1 severity: i32 as (int32),
        2 summary: String as (string),
        3 detail: String as (string),
        4 attribute: Option<AttributePath> as (message, optional),
    }
    AttributePath { 1 steps: Vec<PathStep> as (message, repeated), }
    /// One of the three is set.
    PathStep {
        1 attribute: Option<String> as (string, optional),
        2 key: Option<String> as (string, optional),
        3 index: Option<i64> as (int64, optional),
    }
    RawState {
        1 json: Vec<u8> as (bytes = "vec"),
        2 flatmap: BTreeMap<String, String> as (btree_map = "string, string"),
    }
    ClientCapabilities {
        1 deferral_allowed: bool as (bool),
        2 write_only_allowed: bool as (bool),
    }
    ServerCapabilities {
        1 plan_destroy: bool as (bool),
        2 schema_optional: bool as (bool),
        3 move_state: bool as (bool),
        4 generate_config: bool as (bool),
    }
    Deferred { 1 reason: i32 as (int32), }
    Timestamp {
        1 seconds: i64 as (int64),
        2 nanos: i32 as (int32),
    }
    StdioData { 2 data: Bytes as (bytes = "bytes"), }

    /// An entry of a map, with its message left encoded.
    Named {
        1 name: String as (string),
        2 encoded: Bytes as (bytes = "bytes"),
    }
    SchemaResponse {
        1 provider: Option<Schema> as (message, optional),
        2 resources: Vec<Named> as (message, repeated),
        3 data_sources: Vec<Named> as (message, repeated),
        4 diagnostics: Vec<Diagnostic> as (message, repeated),
        5 provider_meta: Option<Schema> as (message, optional),
        6 capabilities: Option<ServerCapabilities> as (message, optional),
        7 functions: Vec<Named> as (message, repeated),
        8 ephemeral_resources: Vec<Named> as (message, repeated),
        9 lists: Vec<Named> as (message, repeated),
        /// Each holds an `ActionSchema`.
        11 actions: Vec<Named> as (message, repeated),
    }
    ActionSchema {
        1 schema: Option<Schema> as (message, optional),
    }
    IdentitySchemasResponse {
        1 identities: Vec<Named> as (message, repeated),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
    }
    Schema {
        1 version: i64 as (int64),
        2 block: Option<Block> as (message, optional),
    }
    Block {
        /// Each an encoded `Attribute`.
        2 attributes: Vec<Bytes> as (bytes = "bytes", repeated),
        3 blocks: Vec<NestedBlock> as (message, repeated),
        4 description: String as (string),
        5 markdown: bool as (bool),
        6 deprecated: bool as (bool),
        7 deprecation_message: String as (string),
    }
    /// The fields that both protocols share. The same bytes also hold an `Attribute5` or an `Attribute6`.
    Attribute {
        1 name: String as (string),
        2 type_json: Bytes as (bytes = "bytes"),
        3 description: String as (string),
        4 required: bool as (bool),
        5 optional: bool as (bool),
        6 computed: bool as (bool),
        7 sensitive: bool as (bool),
        8 markdown: bool as (bool),
        9 deprecated: bool as (bool),
    }
    Attribute5 {
        10 write_only: bool as (bool),
        11 deprecation_message: String as (string),
    }
    Attribute6 {
        10 nested: Option<NestedType> as (message, optional),
        11 write_only: bool as (bool),
        12 deprecation_message: String as (string),
    }
    NestedType {
        1 attributes: Vec<Bytes> as (bytes = "bytes", repeated),
        3 nesting: i32 as (int32),
    }
    NestedBlock {
        1 name: String as (string),
        2 block: Option<Block> as (message, optional),
        3 nesting: i32 as (int32),
        4 min_items: i64 as (int64),
        5 max_items: i64 as (int64),
    }
    IdentitySchema {
        1 version: i64 as (int64),
        2 attributes: Vec<IdentityAttribute> as (message, repeated),
    }
    IdentityAttribute {
        1 name: String as (string),
        2 type_json: Bytes as (bytes = "bytes"),
        3 required: bool as (bool),
        4 optional: bool as (bool),
        5 description: String as (string),
    }
    Function {
        1 parameters: Vec<Parameter> as (message, repeated),
        2 variadic: Option<Parameter> as (message, optional),
        3 returns: Option<Return> as (message, optional),
        4 summary: String as (string),
        5 description: String as (string),
        7 deprecation_message: String as (string),
    }
    Parameter {
        1 name: String as (string),
        2 type_json: Bytes as (bytes = "bytes"),
        3 allow_null: bool as (bool),
        4 allow_unknown: bool as (bool),
        5 description: String as (string),
    }
    Return { 1 type_json: Bytes as (bytes = "bytes"), }

    /// The response of every call that returns only diagnostics.
    DiagnosticsResponse { 1 diagnostics: Vec<Diagnostic> as (message, repeated), }
    ValidateProviderRequest { 1 config: Option<DynamicValue> as (message, optional), }
    ValidateProviderResponse { 2 diagnostics: Vec<Diagnostic> as (message, repeated), }
    ConfigureRequest {
        1 terraform_version: String as (string),
        2 config: Option<DynamicValue> as (message, optional),
        3 capabilities: Option<ClientCapabilities> as (message, optional),
    }
    /// Validates a resource of any mode, opens an ephemeral one, or requests the configuration for a state.
    ConfigRequest {
        1 type_name: String as (string),
        2 config: Option<DynamicValue> as (message, optional),
        3 capabilities: Option<ClientCapabilities> as (message, optional),
    }
    /// Upgrades a state or an identity.
    UpgradeRequest {
        1 type_name: String as (string),
        2 version: i64 as (int64),
        3 raw: Option<RawState> as (message, optional),
    }
    UpgradeStateResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
    }
    UpgradeIdentityResponse {
        1 identity: Option<IdentityData> as (message, optional),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
    }
    ReadRequest {
        1 type_name: String as (string),
        2 state: Option<DynamicValue> as (message, optional),
        3 private: Vec<u8> as (bytes = "vec"),
        4 meta: Option<DynamicValue> as (message, optional),
        5 capabilities: Option<ClientCapabilities> as (message, optional),
        6 identity: Option<IdentityData> as (message, optional),
    }
    ReadResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
        3 private: Vec<u8> as (bytes = "vec"),
        4 deferred: Option<Deferred> as (message, optional),
        5 identity: Option<IdentityData> as (message, optional),
    }
    PlanRequest {
        1 type_name: String as (string),
        2 prior: Option<DynamicValue> as (message, optional),
        3 proposed: Option<DynamicValue> as (message, optional),
        4 config: Option<DynamicValue> as (message, optional),
        5 private: Vec<u8> as (bytes = "vec"),
        6 meta: Option<DynamicValue> as (message, optional),
        7 capabilities: Option<ClientCapabilities> as (message, optional),
        8 identity: Option<IdentityData> as (message, optional),
    }
    PlanResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 requires_replace: Vec<AttributePath> as (message, repeated),
        3 private: Vec<u8> as (bytes = "vec"),
        4 diagnostics: Vec<Diagnostic> as (message, repeated),
        5 legacy_type_system: bool as (bool),
        6 deferred: Option<Deferred> as (message, optional),
        7 identity: Option<IdentityData> as (message, optional),
    }
    ApplyRequest {
        1 type_name: String as (string),
        2 prior: Option<DynamicValue> as (message, optional),
        3 planned: Option<DynamicValue> as (message, optional),
        4 config: Option<DynamicValue> as (message, optional),
        5 private: Vec<u8> as (bytes = "vec"),
        6 meta: Option<DynamicValue> as (message, optional),
        7 identity: Option<IdentityData> as (message, optional),
    }
    ApplyResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 private: Vec<u8> as (bytes = "vec"),
        3 diagnostics: Vec<Diagnostic> as (message, repeated),
        4 legacy_type_system: bool as (bool),
        5 identity: Option<IdentityData> as (message, optional),
    }
    ImportRequest {
        1 type_name: String as (string),
        2 id: String as (string),
        3 capabilities: Option<ClientCapabilities> as (message, optional),
        4 identity: Option<IdentityData> as (message, optional),
    }
    ImportResponse {
        1 objects: Vec<ImportedObject> as (message, repeated),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
        3 deferred: Option<Deferred> as (message, optional),
    }
    ImportedObject {
        1 type_name: String as (string),
        2 state: Option<DynamicValue> as (message, optional),
        3 private: Vec<u8> as (bytes = "vec"),
        4 identity: Option<IdentityData> as (message, optional),
    }
    MoveRequest {
        1 source_provider: String as (string),
        2 source_type: String as (string),
        3 source_version: i64 as (int64),
        4 state: Option<RawState> as (message, optional),
        5 type_name: String as (string),
        6 private: Vec<u8> as (bytes = "vec"),
        7 identity: Option<RawState> as (message, optional),
        8 identity_version: i64 as (int64),
    }
    MoveResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
        3 private: Vec<u8> as (bytes = "vec"),
        4 identity: Option<IdentityData> as (message, optional),
    }
    ReadDataRequest {
        1 type_name: String as (string),
        2 config: Option<DynamicValue> as (message, optional),
        3 meta: Option<DynamicValue> as (message, optional),
        4 capabilities: Option<ClientCapabilities> as (message, optional),
    }
    ReadDataResponse {
        1 state: Option<DynamicValue> as (message, optional),
        2 diagnostics: Vec<Diagnostic> as (message, repeated),
        3 deferred: Option<Deferred> as (message, optional),
    }
    OpenResponse {
        1 diagnostics: Vec<Diagnostic> as (message, repeated),
        2 renew_at: Option<Timestamp> as (message, optional),
        3 result: Option<DynamicValue> as (message, optional),
        4 private: Vec<u8> as (bytes = "vec"),
        5 deferred: Option<Deferred> as (message, optional),
    }
    /// Renews or closes an ephemeral resource.
    LeaseRequest {
        1 type_name: String as (string),
        2 private: Vec<u8> as (bytes = "vec"),
    }
    RenewResponse {
        1 diagnostics: Vec<Diagnostic> as (message, repeated),
        2 renew_at: Option<Timestamp> as (message, optional),
        3 private: Vec<u8> as (bytes = "vec"),
    }
    PlanActionResponse {
        1 diagnostics: Vec<Diagnostic> as (message, repeated),
        2 deferred: Option<Deferred> as (message, optional),
    }
    /// One of the two is set.
    InvokeEvent {
        1 progress: Option<Progress> as (message, optional),
        2 completed: Option<DiagnosticsResponse> as (message, optional),
    }
    Progress {
        1 message: String as (string),
    }
    ListRequest {
        1 type_name: String as (string),
        2 config: Option<DynamicValue> as (message, optional),
        3 include_objects: bool as (bool),
        4 limit: i64 as (int64),
    }
    ListEvent {
        1 identity: Option<IdentityData> as (message, optional),
        2 display_name: String as (string),
        3 object: Option<DynamicValue> as (message, optional),
        4 diagnostics: Vec<Diagnostic> as (message, repeated),
    }
    FunctionRequest {
        1 name: String as (string),
        2 arguments: Vec<DynamicValue> as (message, repeated),
    }
    FunctionResponse {
        1 result: Option<DynamicValue> as (message, optional),
        2 error: Option<FunctionError> as (message, optional),
    }
    FunctionError {
        1 text: String as (string),
        2 argument: Option<i64> as (int64, optional),
    }
}

/// A gRPC message is preceded by a compression flag and its length.
pub const FRAME_HEADER: usize = 5;

pub fn frame(message: &impl prost::Message) -> Bytes {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(FRAME_HEADER + length);
    framed.push(0);
    framed.extend((length as u32).to_be_bytes());
    message.encode_raw(&mut framed);
    framed.into()
}

/// The length, with its header, of the frame that `bytes` begins with.
pub fn frame_length(bytes: &[u8]) -> Option<usize> {
    let length = bytes.get(1..FRAME_HEADER)?.try_into().ok()?;
    Some(FRAME_HEADER + u32::from_be_bytes(length) as usize)
}
