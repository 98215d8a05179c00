//! Why a plan does something.

use terrane_diagnostics::Span;

/// One step of an explanation. A step with no causes is a root.
#[derive(Clone, Debug)]
pub struct Cause {
    pub text: String,
    pub span: Option<Span>,
    pub causes: Vec<Cause>,
    pub inputs: Inputs,
}

/// Which kinds of input from outside the configuration are among a step's roots.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inputs {
    pub variable: bool,
    pub file: bool,
}

impl Inputs {
    pub fn of(causes: &[Cause]) -> Inputs {
        Inputs { variable: causes.iter().any(|it| it.inputs.variable), file: causes.iter().any(|it| it.inputs.file) }
    }
}

impl Cause {
    pub fn new(text: String, span: Option<Span>) -> Cause {
        Cause { text, span, causes: Vec::new(), inputs: Inputs::default() }
    }

    pub fn because(self, causes: Vec<Cause>) -> Cause {
        Cause { inputs: Inputs::of(&causes), causes, ..self }
    }
}
