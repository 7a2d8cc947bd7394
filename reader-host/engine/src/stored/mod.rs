//! A model as files hold it, apart from the working types so that those can change.
//!
//! [`mod@format`] is frozen. [`convert`] goes to and from the working types, and stops compiling
//! when one of them, or a constant that gives stored numbers their meaning, no longer matches it.
//! [`check`] refuses content that locating could not cope with.
//!
//! A new method adds a variant at the end of an enum of the format. Any other change is a new
//! version, with its own types beside these and its own folder of fixtures in `tests/stored`.

mod check;
mod convert;
mod format;

use serde::{Deserialize, Serialize};

pub use self::check::InvalidModel;
use self::convert::Convert;
use crate::Model;

/// A model as versions 1 and 2 of the model file hold it. Its postcard form is frozen.
#[derive(Serialize, Deserialize)]
pub struct StoredModel(format::Model);

/// What a model's survey found, as version 2 holds it. Version 1 has none, which is the default.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredFindings(Vec<format::Suspicion>);

impl Model {
    /// The model in the form in which it is written.
    pub fn to_stored(&self) -> (StoredModel, StoredFindings) {
        let model = format::Model {
            method: self.method.name().to_owned(),
            variant: self.variant.0.clone().into_iter().collect(),
            layout: self.layout.store(),
            fitted: self.fitted.store(),
        };
        (StoredModel(model), StoredFindings(self.findings.store()))
    }

    /// The model that was read, if it makes sense. Locating with one that does cannot panic.
    pub fn from_stored(
        StoredModel(model): StoredModel,
        StoredFindings(findings): StoredFindings,
    ) -> Result<Self, InvalidModel> {
        let method = (model.method.parse()).map_err(|_| InvalidModel::UnknownMethod)?;
        check::model(method, &model, &findings)?;
        Ok(Self {
            method,
            variant: model.variant.into_iter().collect(),
            layout: Convert::load(model.layout)?,
            fitted: Convert::load(model.fitted)?,
            findings: Convert::load(findings)?,
        })
    }
}
