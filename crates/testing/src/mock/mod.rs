//! Decides, for one run, which objects are made up and from what values.

mod host;
mod stand_in;
mod values;

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use terrane_addr::{AbsInstance, Mode, ModuleInstance, ProviderConfigAddr, ResourceName, Target};
use terrane_config::Map;
use terrane_diagnostics::{Diagnostic, Diagnostics, Span};
use terrane_provider::Provider;
use terrane_value::{Str, Value};

pub(crate) use self::host::SharingHost;
use self::stand_in::StandIn;
use crate::file::{Mock, Override, Values};
use crate::variables::FileScope;
use crate::{Run, TestFile};

/// Evaluated [`Values`].
#[derive(Clone, Default)]
struct Given {
    value: Option<Value>,
    span: Option<Span>,
    during_plan: Option<bool>,
}

/// By the resource's name, or `None` for modules; of equals, the later wins.
type Overrides = Map<Option<ResourceName>, Vec<(Target, Given)>>;

struct MockedProvider {
    during_plan: Option<bool>,
    defaults: Map<(Mode, Str), Given>,
    overrides: Overrides,
}

pub(crate) struct Mocks {
    host: Rc<SharingHost>,
    providers: Map<ProviderConfigAddr, MockedProvider>,
    /// The run's, then the file's.
    overrides: [Overrides; 2],
    /// Values that do not say when they are known are known while planning.
    pub are_early: bool,
    /// Makes the strings that one run invents the same in its plan and its apply.
    seed: RandomState,
    /// Real objects whose deletion was only pretended.
    pub abandoned: Rc<RefCell<Vec<AbsInstance>>>,
}

fn evaluate(values: &Values, scope: &FileScope, diagnostics: &mut Diagnostics) -> Given {
    let value = values.expr.as_ref().and_then(|expr| {
        let value = diagnostics.take(scope.eval(expr)).filter(|value| !value.is_null())?;
        value.register_secrets();
        if value.as_dict().is_none() {
            let detail = format!("This must be an object, but it is {}.", value.describe());
            diagnostics.push(Diagnostic::error("Invalid replacement value").at(expr.span).detail(detail));
        }
        Some(value)
    });
    Given { value, span: Some(values.span), during_plan: values.during_plan }
}

fn index(overrides: &[Override], scope: &FileScope, diagnostics: &mut Diagnostics) -> Overrides {
    let mut index = Overrides::default();
    for Override { target, values, .. } in overrides {
        let given = evaluate(values, scope, diagnostics);
        index.entry(target.resource().cloned()).or_default().push((target.clone(), given));
    }
    index
}

/// The override with the most keys among those that name an address. A step without a key names every instance.
fn closest<'o>(overrides: &'o Overrides, module: &ModuleInstance, addr: Option<&AbsInstance>) -> Option<&'o Given> {
    let fit = |target: &Target| {
        let (steps, is_instance) = (&target.module().0, matches!(target, Target::Instance(_)));
        let mut pairs = steps.iter().zip(module.0.iter());
        let fits = steps.len() == module.0.len()
            && pairs.all(|(named, step)| named.name == step.name && (named.key.is_none() || named.key == step.key))
            && !matches!((target, addr), (Target::Instance(named), Some(addr)) if named.key != addr.key);
        fits.then(|| (is_instance, steps.iter().filter(|step| !step.key.is_none()).count()))
    };
    let candidates = overrides.get(&addr.map(|addr| addr.resource.clone()))?.iter();
    candidates.filter_map(|(target, given)| Some((fit(target)?, given))).max_by_key(|(fit, _)| *fit).map(|best| best.1)
}

impl Mocks {
    pub fn new(
        host: Rc<SharingHost>,
        providers: Map<ProviderConfigAddr, &Mock>,
        (file, run): (&TestFile, &Run),
        scope: &FileScope,
        diagnostics: &mut Diagnostics,
    ) -> Mocks {
        let providers = providers.into_iter().map(|(addr, mock)| {
            let defaults = mock.defaults.iter().map(|(ty, values)| (ty.clone(), evaluate(values, scope, diagnostics)));
            let defaults = defaults.collect();
            let overrides = index(&mock.overrides, scope, diagnostics);
            (addr, MockedProvider { during_plan: mock.during_plan, defaults, overrides })
        });
        Mocks {
            host,
            providers: providers.collect(),
            overrides: [&run.overrides, &file.overrides].map(|overrides| index(overrides, scope, diagnostics)),
            are_early: file.path.contains(".tofutest."),
            seed: RandomState::new(),
            abandoned: Rc::default(),
        }
    }

    pub fn is_mocked(&self, provider: &ProviderConfigAddr) -> bool {
        self.providers.contains_key(provider)
    }

    pub fn module_outputs(&self, addr: &ModuleInstance) -> Option<Value> {
        let given = self.overrides.iter().find_map(|overrides| closest(overrides, addr, None))?;
        Some(given.value.clone().unwrap_or_else(|| Value::object([])))
    }

    pub fn stand_in(&self, addr: &AbsInstance, provider: &ProviderConfigAddr) -> Option<Rc<dyn Provider>> {
        let mock = self.providers.get(provider);
        let find = |overrides| closest(overrides, &addr.module, Some(addr)).cloned();
        let inherit =
            |given: Given| Given { during_plan: given.during_plan.or(mock.and_then(|m| m.during_plan)), ..given };
        let overridden = self.overrides.iter().find_map(find).or_else(|| find(&mock?.overrides).map(inherit));
        let is_overridden = overridden.is_some();
        let ty = (addr.resource.mode, addr.resource.type_name.clone());
        let given = overridden.or_else(|| Some(mock?.defaults.get(&ty).cloned().map(inherit).unwrap_or_default()))?;
        Some(Rc::new(StandIn {
            addr: addr.clone(),
            checker: self.host.checker(&provider.source),
            during_plan: given.during_plan.unwrap_or(self.are_early),
            given,
            is_overridden,
            seed: self.seed.hash_one(addr),
            abandoned: self.abandoned.clone(),
        }))
    }
}
