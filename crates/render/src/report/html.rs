//! A plan as one page that needs no network.

use std::fmt::Write;

use terrane_plan::Plan;

use super::picture::{Picture, with_remembered};
use super::{Dependencies, Fate, by_danger, by_module, cell, escape, verdict};
use crate::{Style, text};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// The changes of a plan this small are shown unfolded.
const UNFOLDED: usize = 20;

pub fn html(out: &mut String, plan: &Plan, dependencies: &Dependencies) {
    let (title, style, changes) = (verdict(plan), include_str!("page.css"), by_danger(plan));
    let _ = write!(
        out,
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n<style>\n{style}</style>\n\
         <h1>{title}</h1>\n<p class=\"note\">Planned at {}</p>\n",
        escape(&plan.timestamp)
    );
    super::unresolved::write_html(out, plan);
    let picture = Picture::new(&changes, &with_remembered(plan, dependencies));
    if !changes.is_empty() {
        table(out, plan);
        picture.draw(out);
    }
    let mut rest = String::new();
    text::beside_changes(&mut rest, plan, Style::default());
    if !rest.is_empty() {
        let open = if rest.lines().count() <= 2 * UNFOLDED { " open" } else { "" };
        let _ = write!(out, "<details{open}><summary>Drift, deferred blocks and outputs</summary>");
        preformatted(out, &rest);
        out.push_str("</details>\n");
    }
    if !changes.is_empty() {
        out.push_str(
            "<h2>Changes</h2>\n<form><input id=\"search\" type=\"search\" placeholder=\"Search addresses and values\" \
             aria-label=\"Search\"> <button type=\"reset\">Show all</button> <output id=\"found\"></output></form>\n",
        );
    }
    for change in &changes {
        let (fate, mut diff) = (Fate::of(change).word(), String::new());
        text::change(&mut diff, plan, change, Style::default());
        let (node, open) =
            (picture.node_of(&change.addr.config()), if changes.len() <= UNFOLDED { " open" } else { "" });
        let _ = write!(out, "<details class=\"change {fate}\" data-node=\"{node}\"{open}><summary><b>{fate}</b> ");
        let _ = write!(out, "{}</summary>", escape(&change.addr.to_string()));
        preformatted(out, &diff);
        out.push_str("</details>\n");
    }
    let _ = writeln!(out, "<script>\n{}</script></html>", include_str!("page.js"));
}

fn table(out: &mut String, plan: &Plan) {
    let (rows, fates) = by_module(plan);
    out.push_str("<div class=\"scroll summary\"><table><tr><th>Module</th>");
    out.extend(fates.iter().map(|fate| format!("<th class=\"{0}\">{0}</th>", fate.word())));
    for (name, counts) in &rows {
        let _ = write!(out, "\n<tr><td>{}</td>", escape(name));
        out.extend(
            fates.iter().map(|&fate| format!("<td class=\"{}\">{}</td>", fate.word(), cell(counts[fate as usize]))),
        );
    }
    out.push_str("</table></div>\n");
}

fn preformatted(out: &mut String, diff: &str) {
    out.push_str("<pre>");
    for line in diff.trim_matches('\n').lines() {
        let class = match line.trim_start().split(' ').next() {
            Some("+") => "create",
            Some("-") => "destroy",
            Some("~") => "update",
            Some("-/+" | "+/-") => "replace",
            _ => "",
        };
        let _ = match class {
            "" => writeln!(out, "{}", escape(line)),
            _ => writeln!(out, "<span class=\"{class}\">{}</span>", escape(line)),
        };
    }
    out.push_str("</pre>");
}
