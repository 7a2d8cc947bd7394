//! `/api/v1/model`: training in the background, and going back to the model before.

use std::sync::Arc;
use std::thread;

use aide::axum::ApiRouter;
use aide::axum::routing::{get_with, post_with};
use anyhow::{Result, ensure};
use axum::Json;
use axum::extract::State;
use parking_lot::Mutex;
use plils_engine::{Point, Variant};
use plils_site::Site;
use plils_site::model::{self, ModelFile};
use serde::Serialize;
use serde_json::{Value, json};

use super::{folder, on_disk};
use crate::service::http::description::about;
use crate::service::http::error::ApiError;
use crate::service::reader::Reader;
use crate::workflows::training::{self, Survey};

#[derive(Serialize)]
struct Expectation {
    mean_m: f64,
    p90_m: f64,
    weak_places: Vec<Point>,
}

#[derive(Serialize)]
struct Outcome {
    forecast: Option<Expectation>,
    notes: Vec<String>,
}

impl Outcome {
    fn note(text: String) -> Self {
        Self {
            forecast: None,
            notes: vec![text],
        }
    }
}

#[derive(Default)]
struct Status {
    /// The share of the work that is done, while training.
    training: Option<f64>,
    outcome: Option<Outcome>,
}

#[derive(Clone)]
struct Trainer {
    reader: Arc<Reader>,
    status: Arc<Mutex<Status>>,
}

pub fn routes<S>(reader: Arc<Reader>) -> ApiRouter<S> {
    let shown = about("getTraining", "The progress or outcome of training");
    let trained = about("train", "Start training on the survey");
    let restored = about("restoreModel", "Swap the model with the previous one");
    ApiRouter::new()
        .api_route("/api/v1/model", get_with(show, shown))
        .api_route("/api/v1/model/train", post_with(train, trained))
        .api_route("/api/v1/model/restore", post_with(restore, restored))
        .with_state(Trainer {
            reader,
            status: Arc::default(),
        })
}

impl Trainer {
    /// Keeps to the method of the site's model, even one that no longer matches the site.
    fn train(&self) -> Result<Outcome> {
        let deployment = self.reader.deployment.get();
        let site = Site::open(&folder(&self.reader))?;
        let survey = Survey::read(&site)?;
        ensure!(!survey.samples.is_empty(), "record some points first");
        let chosen = ModelFile::read(&deployment.model_path()).ok();
        let suits = |file: &ModelFile| file.model.method().accepts(deployment.device.kind());
        let (method, variant) = match chosen.filter(suits) {
            Some(ModelFile { model, .. }) => (model.method(), model.variant().clone()),
            None => (survey.default_method(), Variant::default()),
        };
        let report = |share| self.status.lock().training = Some(share);
        let trained = survey.train(method, &variant, 0, &report)?;
        trained.model.replace(&deployment.model_path())?;
        self.reader.deployment.reload()?;

        let weak_areas = trained
            .forecast
            .iter()
            .flat_map(|it| it.weak_areas(training::WEAK_AREAS));
        let (weak_places, advice): (_, Vec<_>) = weak_areas
            .map(|area| (area.position, training::describe(&area)))
            .unzip();
        let done = format!(
            "Trained {method} on {} observations. It is in use now.",
            survey.samples.len()
        );
        Ok(Outcome {
            notes: [done]
                .into_iter()
                .chain(advice)
                .chain(trained.notes)
                .collect(),
            forecast: trained.forecast.map(|forecast| Expectation {
                mean_m: forecast.mean_m,
                p90_m: forecast.p90_m,
                weak_places,
            }),
        })
    }
}

async fn show(State(trainer): State<Trainer>) -> Json<Value> {
    let (deployment, status) = (trainer.reader.deployment.get(), trainer.status.lock());
    Json(json!({
        "trained": deployment.is_trained(),
        "has_previous": model::previous_path(&deployment.model_path()).exists(),
        "training": status.training,
        "outcome": status.outcome,
    }))
}

/// Asking again while training runs starts nothing more.
async fn train(State(trainer): State<Trainer>) {
    let mut status = trainer.status.lock();
    if status.training.is_none() {
        *status = Status {
            training: Some(0.0),
            outcome: None,
        };
        let trainer = trainer.clone();
        thread::spawn(move || {
            let failure = |error| Outcome::note(format!("Training failed: {error:#}"));
            let outcome = Some(trainer.train().unwrap_or_else(failure));
            *trainer.status.lock() = Status {
                training: None,
                outcome,
            };
        });
    }
}

async fn restore(State(Trainer { reader, status }): State<Trainer>) -> Result<(), ApiError> {
    on_disk(move || {
        let mut status = status.lock();
        ensure!(status.training.is_none(), "training is under way");
        let path = reader.deployment.get().model_path();
        ModelFile::read(&model::previous_path(&path))?.replace(&path)?;
        let note = "The previous model is in use again. The same button swaps them back.";
        status.outcome = Some(Outcome::note(note.to_owned()));
        reader.deployment.reload()
    })
    .await
}
