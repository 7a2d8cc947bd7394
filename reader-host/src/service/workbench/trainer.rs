//! Training in the background, and going back to the model before.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use plils_engine::Variant;
use plils_site::Site;
use plils_site::model::{self, ModelFile};
use plils_site::trainings::Training;
use serde::Serialize;

use super::surveying::{Surveying, check_settled};
use crate::service::deployment::Deployment;
use crate::service::reader::Reader;
use crate::workflows::training::Survey;

/// More survey moves a forecast by tens of percent. One that grows by this factor, and by at least
/// this much, comes from a recording with a wrong position or height.
const WORSE: (f64, f64) = (3.0, 0.3);

/// A new model that was not put in use.
#[derive(Debug, thiserror::Error)]
#[error(
    "the new model expects a mean error of {new_m:.2} m, and the one in use {old_m:.2} m. A recent \
     recording may have a wrong position or height"
)]
struct MuchWorse {
    new_m: f64,
    old_m: f64,
}

/// Why the last training changed nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    cause: String,
    /// Whether it gave a model, which would be used if the user insisted.
    is_held_back: bool,
    /// The model that was in use. Once that has changed, the failure is of no interest.
    #[serde(skip)]
    under: Option<u64>,
}

/// The model in use, and the training under way.
#[derive(Debug, Serialize)]
pub struct ModelStatus {
    /// The method that locates, if any does.
    method: Option<&'static str>,
    /// How that model came about, unless it was made from the anchors alone.
    trained: Option<Training>,
    /// Whether there is a trained model that does not suit the site.
    is_set_aside: bool,
    /// What is wrong with the model, and what is done instead.
    problem: Option<String>,
    has_previous: bool,
    /// The share of the work that is done, while training.
    training: Option<f64>,
    failure: Option<Failure>,
}

#[derive(Default)]
struct Work {
    share: Option<f64>,
    failure: Option<Failure>,
}

/// Makes one change to the model at a time.
pub struct Trainer {
    reader: Arc<Reader>,
    surveying: Arc<Surveying>,
    work: Mutex<Work>,
    /// Held while the model's files are swapped.
    replacing: Mutex<()>,
}

impl Trainer {
    /// Starts nothing.
    pub fn new(surveying: Arc<Surveying>) -> Self {
        Self {
            reader: surveying.reader.clone(),
            surveying,
            work: Mutex::default(),
            replacing: Mutex::default(),
        }
    }

    /// What is said of the model comes from the deployment, so it is true whoever changed it.
    pub fn status(&self) -> ModelStatus {
        // In this order, a training that has ended is never shown beside the model before it.
        let work = self.work.lock();
        let deployment = self.reader.deployment.get();
        ModelStatus {
            method: deployment.model.as_ref().map(|it| it.method().name()),
            trained: (deployment.trained()).map(|file| file.training.clone().unwrap_or_default()),
            is_set_aside: deployment.last_trained().is_some() && !deployment.is_trained(),
            problem: deployment.model_problem.clone(),
            has_previous: deployment.has_previous_model,
            training: work.share,
            failure: (work.failure.clone()).filter(|it| it.under == deployment.model_digest()),
        }
    }

    /// Starts training, unless that is under way. A model that expects far greater errors than the
    /// one in use is put in use only if the user `insists`.
    pub fn start(self: &Arc<Self>, insists: bool) {
        let mut work = self.work.lock();
        if work.share.is_some() {
            return;
        }
        (work.share, work.failure) = (Some(0.0), None);
        let trainer = self.clone();
        thread::spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| trainer.train(insists)));
            let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("internal error")));
            let failure = outcome.err().map(|error| Failure {
                cause: format!("{error:#}"),
                is_held_back: error.is::<MuchWorse>(),
                under: trainer.reader.deployment.get().model_digest(),
            });
            let share = None;
            *trainer.work.lock() = Work { share, failure };
        });
    }

    /// Swaps the model with the previous one, if the reader would use that. It blocks.
    pub fn restore(&self) -> Result<()> {
        ensure!(self.work.lock().share.is_none(), "training is under way");
        let _one_at_a_time = self.replacing.lock();
        let deployment = self.reader.deployment.get();
        let previous = ModelFile::read(&model::previous_path(&deployment.model_path()))?;
        (self.put_in_use(&previous)).context("the previous model cannot be used")
    }

    /// Keeps to the method of the site's model, even one that no longer matches the site.
    fn train(&self, insists: bool) -> Result<()> {
        self.surveying
            .edit(|surveyor, deployment| check_settled(surveyor, deployment))?;
        let deployment = self.reader.deployment.get();
        let site = Site::open(&deployment.site.folder)?;
        let survey = Survey::read(&site)?;
        let (method, variant) = match deployment.last_trained() {
            Some(ModelFile { model, .. }) => (model.method(), model.variant().clone()),
            None => (survey.default_method(), Variant::default()),
        };
        let report = |share| self.work.lock().share = Some(share);
        let file = survey.train(method, &variant, 0, &report)?.model;
        if !insists {
            check_not_much_worse(&file, &deployment)?;
        }
        let _one_at_a_time = self.replacing.lock();
        self.put_in_use(&file)
    }

    /// Changes no file unless the reader takes both the site, as it is on disk, and the model.
    fn put_in_use(&self, file: &ModelFile) -> Result<()> {
        let current = &self.reader.deployment;
        current.reload_if_refused()?;
        let deployment = current.get();
        deployment.check_model(file)?;
        file.replace(&deployment.model_path())?;
        current.reload()
    }
}

fn check_not_much_worse(new: &ModelFile, deployment: &Deployment) -> Result<(), MuchWorse> {
    let mean_m = |file: &ModelFile| Some(file.training.as_ref()?.forecast.as_ref()?.mean_m);
    match mean_m(new).zip(deployment.trained().and_then(mean_m)) {
        Some((new_m, old_m)) if new_m > (WORSE.0 * old_m).max(old_m + WORSE.1) => {
            Err(MuchWorse { new_m, old_m })
        }
        _ => Ok(()),
    }
}
