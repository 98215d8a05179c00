//! Evaluates the declarations into ciphers. As in OpenTofu, a block that nothing uses is not looked into.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_config::BoundBody;
use terrane_diagnostics::{Diagnostic, Diagnostics, Source, SourceId, Span, secrets};
use terrane_eval::{Context, Evaluator, Scope};
use terrane_schema::Attribute;
use terrane_syntax::{Block, Expr, StepKind, Traversal};
use terrane_value::{Type, Value, convert};

use crate::declarations::{Declarations, Target};
use crate::keys::{KeyProvider, Kind, text};
use crate::method::{Algorithm, Method};
use crate::{Cipher, Error};

pub const ENVIRONMENT_VARIABLE: &str = "TF_ENCRYPTION";

const ALIAS: &str = "encrypted_metadata_alias";
const SECRET_ARGUMENTS: [&str; 3] = ["passphrase", "token", "secret_key"];
const MAX_CHAIN: usize = 100;
const BAD_KEY: &str = "Unable to build encryption key data";
const BAD_METHOD: &str = "Invalid method configuration";

type Outcome<T> = Result<T, Diagnostics>;

/// The default encrypts nothing.
#[derive(Default)]
pub struct Encryption {
    pub state: Cipher,
    pub plan: Cipher,
    remote_default: Cipher,
    remotes: BTreeMap<String, Cipher>,
}

impl Encryption {
    /// Each of the root module's `encryption` blocks overrides those before it, and the text of `TF_ENCRYPTION`
    /// overrides them all. `scope` gives variables and locals.
    pub fn configure(blocks: &[Block], environment: &str, context: &Context, scope: &dyn Scope) -> Outcome<Encryption> {
        let source = Source::add(ENVIRONMENT_VARIABLE, environment);
        let configured = declare(blocks, source).and_then(|declarations| {
            let names = Names { declarations: &declarations, outer: scope };
            Builder { names, context, providers: BTreeMap::new(), depth: 0 }.encryption()
        });
        configured.map_err(|errors| errors.into_iter().map(|error| without_excerpt(error, source)).collect())
    }

    /// A value for `TF_ENCRYPTION` that encrypts states with a random passphrase.
    pub fn generate_configuration() -> Result<String, Error> {
        let passphrase: String = crate::aes::random(32)?.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(format!(
            r#"key_provider "pbkdf2" "terrane_generated" {{ passphrase = "{passphrase}" }}
method "aes_gcm" "terrane_generated" {{ keys = key_provider.pbkdf2.terrane_generated }}
state {{ method = method.aes_gcm.terrane_generated }}
"#
        ))
    }

    /// Finds the mistakes that need no evaluation.
    pub fn check(blocks: &[Block]) -> Diagnostics {
        declare(blocks, Source::add(ENVIRONMENT_VARIABLE, "")).err().unwrap_or_default()
    }

    /// For the `terraform_remote_state` instance at `address`, which a block names without its keywords.
    pub fn remote_state(&self, address: &str) -> &Cipher {
        let name = short_name(&address.replace("data.terraform_remote_state.", ""));
        self.remotes.get(&name).unwrap_or(&self.remote_default)
    }
}

fn short_name(name: &str) -> String {
    name.strip_prefix("module.").unwrap_or(name).replace(".module.", ".")
}

fn declare(blocks: &[Block], environment: SourceId) -> Outcome<Declarations> {
    let is_json = environment.get().text.trim_start().starts_with('{');
    let parse = if is_json { terrane_syntax::parse_json_file } else { terrane_syntax::parse_file };
    let (last, mut diagnostics) = parse(environment);
    let mut declarations = Declarations::default();
    if !diagnostics.has_errors() {
        for body in blocks.iter().map(|block| block.body.clone()).chain([last]) {
            declarations.add(body, &mut diagnostics);
        }
    }
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(declarations) }
}

/// The environment variable is where passphrases are put to keep them out of sight.
fn without_excerpt(mut error: Diagnostic, environment: SourceId) -> Diagnostic {
    error.secondary.retain(|label| label.span.source != environment);
    let Some(span) = error.span.take_if(|span| span.source == environment) else { return error };
    error.values.clear();
    let detail = format!("At {span}: {}", error.detail);
    error.detail(detail)
}

/// Adds key providers to a scope. The value of one is its address, since its keys depend on the file at hand.
struct Names<'a> {
    declarations: &'a Declarations,
    outer: &'a dyn Scope,
}

impl<'a> Names<'a> {
    fn block(&self, address: &str, noun: &str, span: Span) -> Result<&'a Block, Diagnostic> {
        self.declarations.blocks.get(address).ok_or_else(|| {
            Diagnostic::error(format!("Reference to undeclared {noun}"))
                .at(span)
                .detail(format!("Neither the encryption block nor {ENVIRONMENT_VARIABLE} declares {address}."))
        })
    }
}

impl Scope for Names<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        if traversal.root != "key_provider" {
            return self.outer.resolve(traversal);
        }
        let address = address(traversal).ok_or_else(|| not_a_key_provider(traversal.span))?;
        self.block(&address, "key provider", traversal.span)?;
        Ok((Value::string(address), traversal.steps.len()))
    }
}

fn address(traversal: &Traversal) -> Option<String> {
    let [kind, name] = &traversal.steps[..] else { return None };
    let word = |step: &StepKind| match step {
        StepKind::Attr(word) => Some(word.to_string()),
        StepKind::Index(key) => key.as_str().map(String::from),
    };
    Some(format!("{}.{}.{}", traversal.root, word(&kind.kind)?, word(&name.kind)?))
}

fn not_a_key_provider(span: Span) -> Diagnostic {
    Diagnostic::error("Invalid Key Provider expression format")
        .at(span)
        .detail("`keys` and `chain` take a whole key provider, written key_provider.TYPE.NAME.")
}

fn refuse(summary: &str, block: &Block, address: &str, error: Error) -> Diagnostic {
    Diagnostic::error(summary).at(block.header).detail(format!("{}.", error.with_address(address)))
}

struct Builder<'a> {
    names: Names<'a>,
    context: &'a Context,
    /// Shared by all methods, so that each key is made once.
    providers: BTreeMap<String, Arc<KeyProvider>>,
    depth: usize,
}

impl Builder<'_> {
    fn encryption(&mut self) -> Outcome<Encryption> {
        let declared = self.names.declarations;
        let remotes = declared.remotes.iter().map(|(name, target)| Ok((short_name(name), self.cipher(Some(target))?)));
        Ok(Encryption {
            remotes: remotes.collect::<Outcome<_>>()?,
            state: self.cipher(declared.state.as_ref())?,
            // A saved plan contains the state.
            plan: self.cipher(declared.plan.as_ref().or(declared.state.as_ref()))?,
            remote_default: self.cipher(declared.remote_default.as_ref())?,
        })
    }

    fn cipher(&mut self, target: Option<&Target>) -> Outcome<Cipher> {
        let mut enforced = false;
        let mut methods = Vec::new();
        for target in std::iter::successors(target, |target| target.fallback.as_deref()) {
            for expr in &target.enforced {
                enforced |= self.flag(expr)?;
            }
            let method = self.method(target)?;
            if enforced && method.is_unencrypted() {
                return Err(Diagnostic::error("Unencrypted method is forbidden")
                    .at(target.span)
                    .detail(format!("With `enforced = true`, {} cannot be used, even as a fallback.", method.address))
                    .into());
            }
            methods.push(Arc::new(method));
        }
        Ok(Cipher::new(methods))
    }

    fn flag(&self, expr: &Expr) -> Outcome<bool> {
        let mut evaluator = Evaluator::new(self.context, &self.names);
        let value = evaluator.try_eval(expr).ok_or(evaluator.diagnostics)?;
        let unsuitable = || Diagnostic::error("Unsuitable value type").at(expr.span).detail("Write true or false.");
        Ok(convert(&value.unmarked(), &Type::Bool).ok().and_then(|value| value.as_bool()).ok_or_else(unsuitable)?)
    }

    fn method(&mut self, target: &Target) -> Outcome<Method> {
        let span = target.method.as_ref().map_or(target.span, |expr| expr.span);
        let traversal = target.method.as_ref().and_then(Expr::as_traversal).filter(|found| found.root == "method");
        let address = traversal.and_then(|traversal| address(&traversal)).ok_or_else(|| {
            Diagnostic::error("Invalid expression").at(span).detail(format!(
                "This block needs `method = method.TYPE.NAME`, in the configuration or from {ENVIRONMENT_VARIABLE}."
            ))
        })?;
        let block = self.names.block(&address, "encryption method", span)?;
        let kind = &block.labels[0].text;
        let schema = Algorithm::schema(kind).ok_or_else(|| {
            Diagnostic::error(format!("Error fetching encryption method \"{kind}\""))
                .at(block.header)
                .detail("The methods are aes_gcm, external and unencrypted.")
        })?;
        let arguments = self.arguments(block, &schema)?;
        let algorithm = Algorithm::new(kind, &arguments).map_err(|error| refuse(BAD_METHOD, block, &address, error))?;
        let keys = self.referred_provider(block, &arguments, "keys")?;
        if keys.is_none() && matches!(algorithm, Algorithm::AesGcm { .. }) {
            return Err(not_a_key_provider(block.header).into());
        }
        Ok(Method { address, algorithm, keys })
    }

    fn arguments(&self, block: &Block, schema: &terrane_schema::Block) -> Outcome<Value> {
        let mut evaluator = Evaluator::new(self.context, &self.names);
        let bound = BoundBody::bind(&block.body, schema, &mut evaluator.diagnostics);
        let arguments = bound.evaluate(schema, &mut evaluator).unmarked_deep();
        SECRET_ARGUMENTS.iter().filter_map(|name| text(&arguments, name)).for_each(secrets::register);
        if evaluator.diagnostics.has_errors() {
            return Err(evaluator.diagnostics);
        }
        if !arguments.is_wholly_known() {
            let detail = "Every argument here must be known before the state is read.";
            return Err(Diagnostic::error("Unable to compute static value").at(block.header).detail(detail).into());
        }
        Ok(arguments)
    }

    fn referred_provider(&mut self, from: &Block, arguments: &Value, name: &str) -> Outcome<Option<Arc<KeyProvider>>> {
        let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let address = value.as_str().filter(|address| address.starts_with("key_provider."));
        let address = address.ok_or_else(|| not_a_key_provider(from.header))?;
        if !self.providers.contains_key(address) {
            if self.depth == MAX_CHAIN {
                let detail = format!("The chain through {address} leads back to it, or has over {MAX_CHAIN} links.");
                return Err(Diagnostic::error("Circular reference detected").at(from.header).detail(detail).into());
            }
            self.depth += 1;
            let provider = self.provider(address, self.names.block(address, "key provider", from.header)?)?;
            self.depth -= 1;
            self.providers.insert(address.into(), Arc::new(provider));
        }
        Ok(self.providers.get(address).cloned())
    }

    fn provider(&mut self, address: &str, block: &Block) -> Outcome<KeyProvider> {
        let name = &block.labels[0].text;
        let kind = Kind::named(name).ok_or_else(|| {
            Diagnostic::error(format!("Error fetching key_provider \"{name}\""))
                .at(block.header)
                .detail(format!("The \"{name}\" key provider is not built into terrane, which has {}.", Kind::NAMES))
                .help("To move to one of those, make this key the fallback of the new one and apply with OpenTofu.")
        })?;
        let terrane_schema::Block { mut attributes, blocks, .. } = (kind.schema)();
        attributes.insert(ALIAS.into(), Attribute::optional(Type::String));
        let arguments = self.arguments(block, &terrane_schema::Block::new(attributes, blocks))?;
        let source = (kind.build)(&arguments).map_err(|error| refuse(BAD_KEY, block, address, error))?;
        let alias = text(&arguments, ALIAS).unwrap_or(address);
        let chain = self.referred_provider(block, &arguments, "chain")?;
        if std::iter::successors(chain.as_deref(), |link| link.chain.as_deref()).any(|link| link.alias == alias) {
            let detail = format!("Two providers of one chain are stored as {alias:?}. Give each its own {ALIAS}.");
            return Err(Diagnostic::error("Duplicate metadata key").at(block.header).detail(detail).into());
        }
        Ok(KeyProvider::new(address.into(), alias.into(), chain, source))
    }
}
