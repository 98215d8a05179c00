//! Decodes `action` blocks, and the `action_trigger` blocks that name them.

use terrane_addr::{ActionEvent, Mode, ResourceName};
use terrane_syntax::{Block, Body, Expr};

use super::statics::keyed_steps;
use super::{Decoder, implied_ref};
use crate::{ActionRef, ActionTrigger, Content, KeyedStep, Resource, Shape};

const ACTION: Shape = Shape { required: &[], optional: &["count", "for_each", "provider"], blocks: &[("config", &[])] };
const TRIGGER: Shape = Shape { required: &["events", "actions"], optional: &["condition"], blocks: &[] };

impl Decoder {
    pub(super) fn action(&mut self, block: Block) {
        let (_, action) = self.configured(block, Mode::Action, &ACTION);
        self.declare_resource(action);
    }

    /// A block that has its provider's arguments in a `config` block, with what else `shape` allows.
    pub(super) fn configured(&mut self, block: Block, mode: Mode, shape: &Shape) -> (Content, Resource) {
        let type_name = self.name(&block, 0, &format!("Invalid {} type name", mode.as_str()));
        let name =
            ResourceName { mode, type_name, name: self.name(&block, 1, &format!("Invalid {} name", mode.as_str())) };
        let empty = Body { items: Vec::new(), span: block.body.span };
        let mut content = self.exact(block.body, shape);
        let provider = content.get("provider").and_then(|attribute| self.provider_ref(&attribute.expr));
        let provider = provider.unwrap_or_else(|| implied_ref(&name.type_name, block.header));
        let body = self.single(&mut content, "config").map_or(empty, |config| config.body);
        let repetition = self.repetition(&mut content, None);
        (
            content,
            Resource { repetition, ..Resource::plain(name, (block.header, block.labels[0].span), provider, body) },
        )
    }

    pub(super) fn action_trigger(&mut self, block: Block, mode: Mode) -> Option<ActionTrigger> {
        if mode != Mode::Managed {
            let summary = format!("Invalid {} resource lifecycle nested block", mode.as_str());
            self.error(summary, block.header, "Only a resource block can trigger actions.");
            return None;
        }
        let mut content = self.exact(block.body, &TRIGGER);
        let (events, actions) = (content.take_expr("events")?, content.take_expr("actions")?);
        let events = self.events(&events);
        if events.is_empty() {
            self.error("No events specified", block.header, "List at least one event, such as after_create.");
        }
        let listed = self.list(&actions);
        let named: Vec<ActionRef> = listed.iter().filter_map(|expr| self.action_ref(expr)).collect();
        if named.is_empty() {
            let span = listed.first().map_or(block.header, |first| first.span);
            self.error("No actions specified", span, "List at least one action, as in [action.TYPE.NAME].");
        }
        Some(ActionTrigger { events, condition: content.take_expr("condition"), actions: named })
    }

    fn events(&mut self, list: &Expr) -> Vec<ActionEvent> {
        let mut events = Vec::new();
        for expr in self.list(list) {
            let word = expr.as_keyword().unwrap_or_default();
            match ActionEvent::ALL.into_iter().find(|event| event.keyword() == word) {
                Some(event) if events.contains(&event) => {
                    self.error(format!("Duplicate \"{word}\" event"), expr.span, "Each event is listed once.");
                }
                Some(event) => events.push(event),
                None => {
                    let known = ActionEvent::ALL.map(ActionEvent::keyword).join(", ");
                    let detail = format!("The events are {known}, without quotes.");
                    self.error(format!("Invalid \"event\" value {word}"), expr.span, detail);
                }
            }
        }
        events
    }

    fn action_ref(&mut self, expr: &Expr) -> Option<ActionRef> {
        use KeyedStep::{Attr, Index};
        let steps = keyed_steps(expr).unwrap_or_default();
        let (named, key) = match &steps[..] {
            [named @ .., Index(key)] => (named, Some(key.clone())),
            named => (named, None),
        };
        let summary = match named {
            [Attr(root), Attr(type_name), Attr(name)] if root == "action" => {
                let name = ResourceName { mode: Mode::Action, type_name: type_name.clone(), name: name.clone() };
                return Some(ActionRef { span: expr.span, name, key });
            }
            [Attr(root), ..] if root == "action" => "Invalid reference",
            [Attr(root), ..] if root == "module" => "Invalid reference to action outside this module",
            _ => "Invalid action argument inside action_triggers",
        };
        self.error(summary, expr.span, "This must name an action of the same module, as in action.TYPE.NAME.");
        None
    }
}
