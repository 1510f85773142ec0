//! The OpenAPI document: what the routes say of themselves, and what is true of them all.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::extract::Stranger;
use super::problem::Document;
use super::{Context, Routes};
use crate::model::limits;

#[derive(OpenApi)]
#[openapi(info(title = "Muster"), components(schemas(Document)))]
struct Base;

/// The routes, and one more that describes them.
pub(super) fn with_document(routes: Routes) -> Router<Context> {
    let (router, api) = Routes::with_openapi(Base::openapi()).merge(routes).split_for_parts();
    let document = Bytes::from(complete(json!(api)).to_string());
    let serve = async move |_: Stranger| ([(header::CONTENT_TYPE, "application/json")], document);
    router.route("/openapi.json", get(serve))
}

fn complete(mut api: Value) -> Value {
    api["components"]["securitySchemes"]["token"] =
        json!({"type": "http", "scheme": "bearer", "bearerFormat": "JWT"});
    api["security"] = json!([{"token": []}]);
    // A command is an object with one key, which the derived schema leaves unsaid.
    for command in
        api["components"]["schemas"]["Command"]["oneOf"].as_array_mut().into_iter().flatten()
    {
        command["additionalProperties"] = false.into();
    }
    let problem = |description: &str| {
        let schema = json!({"$ref": "#/components/schemas/HttpProblem"});
        json!({"description": description, "content": {"application/problem+json": {"schema": schema}}})
    };
    let components = json!({"components": api["components"]});
    for (path, item) in api["paths"].as_object_mut().into_iter().flatten() {
        for (_, operation) in item.as_object_mut().into_iter().flatten() {
            // An empty body is an object with no keys, which will do if none is required.
            if let Some(body) = operation.get_mut("requestBody") {
                let name = body.pointer("/content/application~1json/schema/$ref");
                let schema = name.and_then(|name| components.pointer(&name.as_str()?[1..]));
                body["required"] = schema.is_none_or(|it| it.get("required").is_some()).into();
            }
            let responses = &mut operation["responses"];
            responses["4XX"] = problem("The request was refused");
            responses["503"] = problem("The node is stopping or has stalled");
            for (_, response) in responses.as_object_mut().into_iter().flatten() {
                if response["description"].as_str().is_none_or(str::is_empty) {
                    response["description"] = "Success".into();
                }
            }
        }
        if path.contains("{id}") {
            let schema = json!({"type": "string", "minLength": 1, "maxLength": limits::ID_BYTES});
            item["parameters"] =
                json!([{"name": "id", "in": "path", "required": true, "schema": schema}]);
        }
    }
    bound_integers(&mut api);
    api
}

/// Every integer here is unsigned, and so goes twice as high as the format that is derived for it.
fn bound_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(bound_integers),
        Value::Object(fields) => {
            fields.values_mut().for_each(bound_integers);
            let most = match fields.get("format").and_then(Value::as_str) {
                Some("int32") => u32::MAX.into(),
                Some("int64") => u64::MAX,
                _ => return,
            };
            fields.remove("format");
            fields.insert("maximum".into(), most.into());
        }
        _ => {}
    }
}
