//! Embeddings from Ollama or an OpenAI-compatible endpoint.

use std::time::Duration;

use keepwell_inference::{Embedder, Vector};
use serde::Deserialize;
use serde_json::json;

use crate::service::{Call, Dialect};
use crate::{Error, Result, Service};

/// Passages in one request.
const BATCH: usize = 64;

/// The most of a text that is sent. It fits a context of 8,192 tokens in any language.
const TEXT_BYTES: usize = 6_000;

/// A search waits for its query's vector; passages are embedded in the background.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);
const BATCH_TIMEOUT: Duration = Duration::from_secs(120);

/// A model that cannot read this much at once is of no use.
const MIN_TEXT_BYTES: usize = 64;

/// The two shapes of embedding API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// `POST /api/embed`
    Ollama,
    /// `POST /embeddings`, under a URL that usually ends in `/v1`
    OpenAi,
}

/// What the makers of a well-known model want before a query, and before a passage.
fn prefixes(model: &str) -> (&'static str, &'static str) {
    if model.contains("nomic-embed") {
        ("search_query: ", "search_document: ")
    } else if model.contains("e5-") {
        ("query: ", "passage: ")
    } else {
        ("", "")
    }
}

/// An embedding model behind a URL.
pub struct RemoteEmbedder {
    api: Api,
    service: Service,
    dimensions: usize,
    name: String,
}

impl RemoteEmbedder {
    /// A model whose vectors have so many dimensions. An answer of another size is refused.
    pub fn new(api: Api, service: Service, dimensions: usize) -> Self {
        let name = format!("{}-{dimensions}", service.model);
        Self { api, service, dimensions, name }
    }

    /// Asks a model how many dimensions its vectors have.
    pub fn dimensions_of(api: Api, service: &Service) -> Result<usize> {
        Ok(request(api, service, &["test".to_owned()], QUERY_TIMEOUT)?[0].len())
    }

    fn embed(
        &self,
        prefix: &str,
        texts: &[&str],
        timeout: Duration,
    ) -> keepwell_inference::Result<Vec<Vector>> {
        // OpenAI refuses an empty text.
        let input = |text: &&str| match &text[..text.floor_char_boundary(TEXT_BYTES)] {
            "" => format!("{prefix} "),
            text => format!("{prefix}{text}"),
        };
        let vector = |values: Vec<f32>| {
            if values.len() == self.dimensions {
                return Ok(Vector::new(&values));
            }
            let reason =
                format!("a vector of {} dimensions, not {}", values.len(), self.dimensions);
            Err(Error::unusable(&self.service, reason))
        };
        request_whole(
            self.api,
            &self.service,
            &texts.iter().map(input).collect::<Vec<_>>(),
            timeout,
        )
        .and_then(|vectors| vectors.into_iter().map(vector).collect())
        .map_err(|error| keepwell_inference::Error::Provider(error.into()))
    }
}

impl Embedder for RemoteEmbedder {
    fn name(&self) -> &str {
        &self.name
    }

    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn embed_query(&self, query: &str) -> keepwell_inference::Result<Vector> {
        Ok(self.embed(prefixes(&self.service.model).0, &[query], QUERY_TIMEOUT)?.remove(0))
    }

    fn embed_passages(&self, passages: &[&str]) -> keepwell_inference::Result<Vec<Vector>> {
        let mut vectors = Vec::with_capacity(passages.len());
        for batch in passages.chunks(BATCH) {
            vectors.extend(self.embed(prefixes(&self.service.model).1, batch, BATCH_TIMEOUT)?);
        }
        Ok(vectors)
    }
}

/// Like [`request`], but a text that is too long for the model gets the sum of its halves.
fn request_whole(
    api: Api,
    service: &Service,
    input: &[String],
    timeout: Duration,
) -> Result<Vec<Vec<f32>>> {
    let part = |input: &[String]| request_whole(api, service, input, timeout);
    match (request(api, service, input, timeout), input) {
        (Err(Error::TooLong { .. }), [text]) if text.len() > MIN_TEXT_BYTES => {
            let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
            let halves = part(&[first.to_owned(), second.to_owned()])?;
            Ok(vec![halves[0].iter().zip(&halves[1]).map(|(a, b)| a + b).collect()])
        }
        (Err(Error::TooLong { .. }), [_, _, ..]) => {
            let (first, second) = input.split_at(input.len() / 2);
            Ok([part(first)?, part(second)?].concat())
        }
        (vectors, _) => vectors,
    }
}

/// Exactly one list of values for each input, in order.
fn request(
    api: Api,
    service: &Service,
    input: &[String],
    timeout: Duration,
) -> Result<Vec<Vec<f32>>> {
    #[derive(Deserialize)]
    struct Ollama {
        embeddings: Vec<Vec<f32>>,
    }
    #[derive(Deserialize)]
    struct OpenAi {
        data: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Item {
        #[serde(default)]
        index: usize,
        embedding: Vec<f32>,
    }

    let call = |path| Call {
        path,
        timeout,
        max_wait: timeout / 4,
        answer_bytes: 16_000_000,
        dialect: Dialect::Bearer,
    };
    let mut body = json!({"model": service.model, "input": input});
    let vectors = match api {
        Api::Ollama => {
            body["truncate"] = json!(false);
            service.post::<Ollama>(&call("/api/embed"), &body)?.embeddings
        }
        Api::OpenAi => {
            let mut items = service.post::<OpenAi>(&call("/embeddings"), &body)?.data;
            items.sort_by_key(|item| item.index);
            items.into_iter().map(|item| item.embedding).collect()
        }
    };
    if vectors.len() != input.len() {
        return Err(Error::unusable(
            service,
            format!("{} vectors for {} texts", vectors.len(), input.len()),
        ));
    }
    if vectors.iter().any(Vec::is_empty) {
        return Err(Error::unusable(service, "an empty vector"));
    }
    Ok(vectors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{Mock, Reply};

    #[test]
    fn ollama_gets_batches_with_the_models_prefixes() {
        let mock = Mock::new(|request| {
            let count = request.body["input"].as_array().unwrap().len();
            Reply::json(&json!({"embeddings": vec![[3.0, 4.0]; count]}))
        });
        let service = Service { model: "nomic-embed-text".into(), ..mock.service() };
        let embedder = RemoteEmbedder::new(Api::Ollama, service, 2);
        assert_eq!(embedder.embed_query("why").unwrap(), Vector::new(&[3.0, 4.0]));
        assert_eq!(embedder.embed_passages(&["because"; 65]).unwrap().len(), 65);

        let requests = mock.requests();
        assert_eq!((requests.len(), &*requests[0].path), (3, "/api/embed"));
        assert_eq!(requests[0].body["input"], json!(["search_query: why"]));
        assert_eq!(requests[2].body["input"], json!(["search_document: because"]));
    }

    #[test]
    fn openai_vectors_are_put_in_order() {
        let data = json!([{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]);
        let mock = Mock::answering([Reply::json(&json!({"data": data}))]);
        let vectors =
            RemoteEmbedder::new(Api::OpenAi, mock.service(), 2).embed_passages(&["a", ""]);
        assert_eq!(vectors.unwrap(), [Vector::new(&[1.0, 0.0]), Vector::new(&[0.0, 1.0])]);
        assert!(mock.requests()[0].headers.contains(&"authorization: bearer test-key".into()));
    }

    #[test]
    fn a_text_that_is_too_long_for_the_model_is_embedded_in_halves() {
        let mock = Mock::new(|request| {
            let texts = Vec::<String>::deserialize(&request.body["input"]).unwrap();
            if request.body["truncate"] == false && texts.iter().any(|text| text.len() > 100) {
                let error = json!({"error": "the input length exceeds the context length"});
                return Reply::json(&error).status(400);
            }
            let vector = |text: &String| if text.starts_with('a') { [1, 0] } else { [0, 1] };
            Reply::json(&json!({"embeddings": texts.iter().map(vector).collect::<Vec<_>>()}))
        });
        let long = "a".repeat(300) + &"b".repeat(100);
        let vectors =
            RemoteEmbedder::new(Api::Ollama, mock.service(), 2).embed_passages(&["b", &long]);
        assert_eq!(vectors.unwrap(), [Vector::new(&[0.0, 1.0]), Vector::new(&[3.0, 1.0])]);
    }

    #[test]
    fn a_wrong_size_or_count_is_refused() {
        let mock = Mock::answering([Reply::json(&json!({"embeddings": [[1, 2, 3]]}))]);
        assert_eq!(RemoteEmbedder::dimensions_of(Api::Ollama, &mock.service()).unwrap(), 3);
        let embedder = RemoteEmbedder::new(Api::Ollama, mock.service(), 2);
        let error = |texts: &[&str]| embedder.embed_passages(texts).unwrap_err().to_string();
        assert!(error(&["a"]).ends_with("a vector of 3 dimensions, not 2"));
        assert!(error(&["a", "b"]).ends_with("1 vectors for 2 texts"));
    }
}
