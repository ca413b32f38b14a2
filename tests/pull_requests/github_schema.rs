//! Holds requests and replies to the OpenAPI description that GitHub publishes.

use std::sync::LazyLock;

use crate::support::*;

static API: LazyLock<Value> = LazyLock::new(|| {
    let path =
        std::env::var("MULTI_HARNESS_TEST_GITHUB_API").expect("run the tests with scripts/test");
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
});

/// One method of one path.
pub struct Operation(&'static Value);

fn resolved(value: &'static Value) -> &'static Value {
    value["$ref"].as_str().map_or(value, |pointer| resolved(API.pointer(&pointer[1..]).unwrap()))
}

/// Turns OpenAPI's dialect into JSON Schema, with no references.
fn as_json_schema(schema: &'static Value) -> Value {
    let schema = resolved(schema);
    let mut plain = json!({});
    for (key, value) in schema.as_object().into_iter().flatten() {
        plain[key] = match key.as_str() {
            "properties" => value
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, own)| (name.clone(), as_json_schema(own)))
                .collect(),
            "allOf" | "anyOf" | "oneOf" => {
                value.as_array().unwrap().iter().map(as_json_schema).collect()
            }
            "items" => as_json_schema(value),
            "type" | "enum" | "required" | "maxLength" => value.clone(),
            "additionalProperties" if value.is_boolean() => value.clone(),
            _ => continue,
        };
    }
    if schema["nullable"] == true { json!({"anyOf": [{"type": "null"}, plain]}) } else { plain }
}

/// Adds what the schema requires and `given` lacks. A field that the schema does not have is an
/// error.
fn completed(schema: &'static Value, given: Option<&Value>) -> Result<Value, String> {
    let schema = resolved(schema);
    if let Some(first) = ["allOf", "anyOf", "oneOf"]
        .iter()
        .find_map(|key| schema[key].get(0))
        .filter(|_| schema["properties"].is_null())
    {
        return completed(first, given);
    }
    Ok(match (given, schema["type"].as_str()) {
        (Some(Value::Array(items)), _) => items
            .iter()
            .map(|item| completed(&schema["items"], Some(item)))
            .collect::<Result<_, _>>()?,
        (None, _) if schema["nullable"] == true => Value::Null,
        (Some(Value::Object(_)), _) | (None, Some("object")) => {
            let required =
                schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let own = given
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str());
            let field = |name: &str| {
                let schema = schema["properties"]
                    .get(name)
                    .ok_or(format!("GitHub has no field {name} here"))?;
                Ok((name.to_owned(), completed(schema, given.and_then(|given| given.get(name)))?))
            };
            required.chain(own).map(field).collect::<Result<_, String>>()?
        }
        (Some(given), _) => given.clone(),
        (None, _) if schema["enum"].is_array() => schema["enum"][0].clone(),
        (None, Some("array")) => json!([]),
        (None, Some("integer" | "number")) => json!(0),
        (None, Some("boolean")) => json!(false),
        (None, _) => json!(""),
    })
}

fn validate(schema: &'static Value, value: &Value) -> Result<(), String> {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:schema", as_json_schema(schema)).unwrap();
    let index = compiler.compile("urn:schema", &mut schemas).unwrap();
    schemas.validate(value, index).map_err(|error| format!("{error:#}"))
}

impl Operation {
    /// Finds the operation of a request, and holds the request to it.
    pub fn of(
        method: &str,
        path: &str,
        query: &[(String, String)],
        body: &Value,
    ) -> Result<Self, String> {
        // A ref's name has slashes.
        let path = path
            .split_once("/git/ref/")
            .map_or(path.into(), |(start, _)| format!("{start}/git/ref/ref"));
        let fits = |template: &str| {
            template.matches('/').count() == path.matches('/').count()
                && template
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(own, part)| own == part || own.starts_with('{'))
        };
        let paths = API["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        let methods = paths
            .min_by_key(|(template, _)| template.matches('{').count())
            .map(|(_, methods)| methods);
        let operation = methods
            .and_then(|methods| methods.get(method.to_lowercase()))
            .ok_or("there is no such operation")?;
        for (name, value) in query {
            let mut parameters =
                operation["parameters"].as_array().into_iter().flatten().map(resolved);
            let parameter = parameters.find(|own| own["name"] == *name && own["in"] == "query");
            let schema =
                resolved(&parameter.ok_or(format!("there is no parameter {name}"))?["schema"]);
            validate(
                schema,
                &value
                    .parse::<u64>()
                    .ok()
                    .filter(|_| schema["type"] == "integer")
                    .map_or(json!(value), Value::from),
            )?;
        }
        if !body.is_null() {
            let schema =
                &resolved(&operation["requestBody"])["content"]["application/json"]["schema"];
            completed(schema, Some(body)).and_then(|_| validate(schema, body))?;
        }
        Ok(Self(operation))
    }

    /// Makes a whole reply of the fields that a test cares about.
    pub fn reply(&self, status: u16, given: &Value) -> Result<Value, String> {
        let response = self.0["responses"]
            .get(status.to_string())
            .ok_or(format!("it never answers {status}"))?;
        let schema = &resolved(response)["content"]["application/json"]["schema"];
        let whole = completed(schema, Some(given))?;
        validate(schema, &whole).map(|()| whole)
    }
}

#[test]
fn what_github_does_not_have_is_refused() {
    let pulls = "/repos/o/r/pulls";
    let new = json!({"head": "a", "base": "b"});
    assert!(Operation::of("POST", pulls, &[], &json!({"head": "a"})).is_err());
    assert!(
        Operation::of("POST", pulls, &[], &json!({"head": "a", "base": "b", "wip": true})).is_err()
    );
    assert!(
        Operation::of("GET", pulls, &[("sort".into(), "recentupdate".into())], &Value::Null)
            .is_err()
    );
    assert!(Operation::of("GET", "/repos/o/r/pulls/1/lines", &[], &Value::Null).is_err());
    let open = Operation::of("POST", pulls, &[], &new).unwrap();
    assert!(
        open.reply(201, &json!({"state": "merged"})).is_err()
            && open.reply(201, &json!({"state": "open"})).is_ok()
    );
}
