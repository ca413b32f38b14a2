//! Answers as data: finds the JSON in an answer, and holds it against a JSON Schema.

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text;

const MAX_REASONS: usize = 10;
/// The address under which a schema is given to the library, which needs one.
const URL: &str = "given:/schema.json";

/// A JSON Schema that is known to be usable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(Value);

/// Whether an answer fits its schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Fits,
    /// It does not fit, for this reason.
    Misfit(String),
}

impl Schema {
    /// Compiles a schema, or says what is wrong with it. A `$ref` to another file or to a URL is
    /// not followed.
    pub fn new(json: Value) -> Result<Self, String> {
        let schema = Self(json);
        schema.compile()?;
        Ok(schema)
    }

    fn compile(&self) -> Result<(Schemas, SchemaIndex), String> {
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let mut compiled = Schemas::new();
        let explain = |error| match error {
            CompileError::ValidationError { src, .. } => reasons(&src).swap_remove(0),
            error => text::line(&format!("{error:#}"), 300),
        };
        compiler.add_resource(URL, self.0.clone()).map_err(explain)?;
        let root = compiler.compile(URL, &mut compiled).map_err(explain)?;
        Ok((compiled, root))
    }

    /// Validates the JSON in an answer.
    pub fn judge(&self, answer: &str) -> Fit {
        let data = match data_in(answer) {
            Ok(data) => data,
            Err(error) => return Fit::Misfit(format!("the answer is not JSON: {error}")),
        };
        let (compiled, root) = match self.compile() {
            Ok(compiled) => compiled,
            Err(why) => return Fit::Misfit(format!("the schema cannot be used: {why}")),
        };
        match compiled.validate(&data, root) {
            Ok(()) => Fit::Fits,
            Err(error) => Fit::Misfit(reasons(&error).join("\n")),
        }
    }

    /// Writes the instruction that tells a worker to answer in this schema.
    pub fn brief(&self) -> String {
        format!(
            "Your final message must be JSON that fits this JSON Schema, alone or in its last \
             fenced block:\n{}",
            self.0
        )
    }
}

/// Lists the first few root causes of a validation error, and at least one.
fn reasons(error: &ValidationError<'_, '_>) -> Vec<String> {
    if !error.causes.is_empty() {
        return error.causes.iter().flat_map(reasons).take(MAX_REASONS).collect();
    }
    let reason = text::line(&error.kind.to_string(), 300);
    match error.instance_location.to_string().as_str() {
        "" => vec![reason],
        path => vec![format!("at {}: {reason}", text::line(path, 200))],
    }
}

/// Parses the JSON in an answer: the whole answer, or else its last fenced block.
pub fn data_in(answer: &str) -> serde_json::Result<Value> {
    serde_json::from_str(answer).or_else(|error| match last_fenced_block(answer) {
        Some(block) => serde_json::from_str(&block),
        None => Err(error),
    })
}

fn last_fenced_block(markdown: &str) -> Option<String> {
    let mut last: Option<String> = None;
    let mut is_inside = false;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                is_inside = true;
                last = Some(String::new());
            }
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => last.get_or_insert_default().push_str(&text),
            _ => {}
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(answer: &str) -> Fit {
        let schema =
            json!({"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}});
        Schema::new(schema).unwrap().judge(answer)
    }

    #[test]
    fn the_data_is_the_whole_answer_or_its_last_fenced_block() {
        for answer in [
            " {\"n\": 1}\r\n",
            "{\"n\": 1, \"code\": \"```\"}",
            "Here:\n```json\n{\"n\": 0}\n```\nNo, rather:\n~~~\n{\"n\": 1}\n~~~\nThat is all.",
            "1. In a list:\r\n   ```\r\n   {\"n\": 1}\r\n   ```",
        ] {
            assert_eq!(judge(answer), Fit::Fits, "{answer}");
            assert_eq!(data_in(answer).unwrap()["n"], 1);
        }
    }

    #[test]
    fn a_misfit_says_where_and_why() {
        assert_eq!(
            judge("{\"n\": \"1\"}"),
            Fit::Misfit("at /n: want integer, but got string".into())
        );
        assert_eq!(judge("{}"), Fit::Misfit("missing properties 'n'".into()));
        for prose in ["", "It is {\"n\": 1}.", "```json\n{\"n\": 1}\n```\n```sh\nls\n```"] {
            assert!(
                matches!(judge(prose), Fit::Misfit(why) if why.starts_with("the answer is not JSON")),
                "{prose}"
            );
        }
    }

    #[test]
    fn a_schema_that_is_wrong_or_refers_elsewhere_is_refused() {
        for schema in [json!({"type": "text"}), json!([]), json!({"$ref": "other.json"})] {
            assert!(Schema::new(schema.clone()).is_err(), "{schema}");
        }
    }
}
