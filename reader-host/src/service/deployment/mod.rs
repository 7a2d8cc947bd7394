//! A site together with its model and inputs, checked against each other.

mod current;
mod fed;
mod mismatch;
mod safeguards;
mod snapshot;
mod watch;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{AnchorId, Kind, Layout, Method, Model, Observation, Room, Training, Variant};
use plils_protocol::Key;
use plils_site::boards::{self, Register};
use plils_site::model::{self, ModelFile};
use plils_site::{Baseline, Device, Site, key};

pub use self::current::Current;
use self::mismatch::{foresee, judge};
use self::safeguards::{Lost, Safeguards};
use self::snapshot::Snapshot;
pub use self::watch::watch;
use crate::ingest::broker::Broker;
use crate::ingest::devices::Setup;
use crate::ingest::inputs::{Input, Selection};
use crate::ingest::time::Utc;
use crate::workflows::setup::Drawing;

/// What the command line says, which outlasts any change to the site's files.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// A model elsewhere than the site's own.
    pub model: Option<PathBuf>,
    /// Inputs other than the site's own.
    pub inputs: Selection,
    /// The kind of readings that was first posted to a site which left that open.
    pub posted: Option<Kind>,
}

/// All that a reader works from. A change to the site makes a new one.
#[derive(Clone, Debug)]
pub struct Deployment {
    /// The site.
    pub site: Site,
    /// The anchors that observations refer to, and the floors: the site's, or else the model's.
    pub layout: Arc<Layout>,
    /// What locates. There is none while the site has too few anchors.
    pub model: Option<Model>,
    /// The links that were first heard under that model, as they are on disk.
    pub(super) baseline: Option<Baseline>,
    /// The device that stands for all the inputs, which give one kind of readings.
    pub device: Device,
    /// Whether that is a guess, which the first observation to be posted may correct.
    pub(super) is_kind_open: bool,
    /// The inputs.
    pub inputs: Vec<Input>,
    /// The broker of `[mqtt]`.
    pub broker: Option<Broker>,
    /// What is wrong with the model, and what is done instead.
    pub model_problem: Option<String>,
    /// What site.toml had lost when the reader started, and what is done instead.
    pub site_problem: Option<String>,
    /// The revision of the site's [`Drawing`].
    pub site_revision: String,
    /// The key of its nRF24 boards, if it has any.
    key: Option<Key>,
    /// What those boards are to have, or why that cannot be read.
    pub register: Result<Arc<Register>, String>,
    /// What the site was read from.
    snapshot: Arc<Snapshot>,
    /// The trained model, if that is what locates.
    trained: Option<ModelFile>,
    /// The trained model, if it does not suit the site.
    set_aside: Option<ModelFile>,
    /// Whether there is a model to go back to.
    pub has_previous_model: bool,
    /// The model's id for each anchor of `layout`.
    model_ids: Vec<Option<AnchorId>>,
    model_digest: Option<u64>,
    overrides: Overrides,
}

impl Deployment {
    /// Reads the site in `folder`, and its model if it has one. Limits on history that site.toml has
    /// lost since it was last served stay in force, and a damaged model is done without.
    pub fn load(folder: &Path, overrides: Overrides) -> Result<Self> {
        let (mut site, snapshot) = Snapshot::take(folder)?;
        let site_problem = restore_safeguards(&mut site, &snapshot)?;
        let has_more = !site.anchors.is_empty() || site.existing(Site::CONFIG).is_some();
        let deployment = match read_model(&site, &overrides) {
            Err(damage) if overrides.model.is_none() && has_more => {
                Self::new(site, None, overrides)?.with_model_problem(&format!("{damage:#}"))
            }
            trained => Self::new(site, trained?, overrides)?,
        };
        Ok(Self {
            site_problem,
            snapshot: Arc::new(snapshot),
            ..deployment
        })
    }

    /// Refuses a site that has lost a safeguard since it was last served.
    pub fn check_safeguards(site: &Site) -> Result<()> {
        let problem = restore_safeguards(&mut site.clone(), &Snapshot::of(site))?;
        problem.map_or(Ok(()), |problem| bail!(problem))
    }

    /// Reads the files again, and refuses them if they seem deleted, emptied or half written.
    pub fn reload(&self) -> Result<Self> {
        let (site, snapshot) = Snapshot::take(&self.site.folder)?;
        snapshot::check_whole((&self.site, &self.snapshot), (&site, &snapshot))?;
        self.successor(site, snapshot)
    }

    /// Reads files that this program has just saved, in which less than before is no accident.
    fn reload_saved(&self) -> Result<Self> {
        let (site, snapshot) = Snapshot::take(&self.site.folder)?;
        self.successor(site, snapshot)
    }

    /// Notes in the site's folder what the next start must not lose.
    fn note_safeguards(&self) -> Result<()> {
        Safeguards::of(&self.site.config).note(&self.site.folder)
    }

    fn successor(&self, mut site: Site, snapshot: Snapshot) -> Result<Self> {
        let mut safeguards = Safeguards::of(&self.site.config);
        if !snapshot.is_beginning_of(&self.snapshot) {
            safeguards = safeguards.against_whole_file();
        }
        if let Some(lost) = safeguards.restore(&mut site.config, snapshot.config()) {
            bail!(lost.complaint(&site.path(Site::CONFIG)));
        }
        Ok(Self {
            snapshot: Arc::new(snapshot),
            ..self.with_site(site)?
        })
    }

    /// A model that is damaged or does not suit leaves this one's in place.
    fn with_site(&self, site: Site) -> Result<Self> {
        let with = |trained| Self::new(site.clone(), trained, self.overrides.clone());
        let complaint = match read_model(&site, &self.overrides).and_then(with) {
            Ok(fresh) if fresh.trained.is_some() || fresh.model_problem.is_none() => {
                return Ok(fresh);
            }
            Ok(unsuited) => match with(self.trained.clone()) {
                Ok(kept) if kept.trained.is_some() => {
                    format!(
                        "{} does not match the site",
                        model_path(&site, &self.overrides).display()
                    )
                }
                _ => return Ok(unsuited),
            },
            Err(error) => format!("{error:#}"),
        };
        Ok(with(self.trained.clone())?.with_model_problem(&complaint))
    }

    /// Says what is wrong with the model's file, and what locates instead.
    fn with_model_problem(mut self, complaint: &str) -> Self {
        let instead = match (&self.trained, &self.model) {
            (Some(_), _) => "the previous model stays in use",
            (None, Some(_)) => "meanwhile the anchors' positions alone are used",
            (None, None) => "meanwhile no tag can be located",
        };
        self.model_problem = Some(format!("{complaint}; {instead}"));
        self
    }

    /// Puts a site and a model together. A model that would give wrong positions at this site is
    /// set aside for one made from the anchors alone.
    pub fn new(site: Site, trained: Option<ModelFile>, overrides: Overrides) -> Result<Self> {
        let inputs = overrides.inputs.inputs(&site)?;
        let named = overrides.inputs.device.or(site.config.main_device());
        let candidates = match named {
            None if inputs.is_empty() => fed::candidates(&site, trained.as_ref()),
            _ => vec![named.unwrap_or_default()],
        };
        let posted = overrides
            .posted
            .map(fed::stand_in)
            .filter(|it| candidates.contains(it));
        let device = posted.or(candidates.first().copied()).unwrap_or_default();
        let broker = site
            .config
            .mqtt
            .as_ref()
            .map(|mqtt| Broker::of_site(&site.folder, mqtt));
        let trained = trained.map(|file| ModelFile {
            model: file.model.for_kind(device.kind()),
            ..file
        });
        let (mut key, mut register) = (None, Ok(Arc::default()));
        if device.keeps_schedule() {
            site.schedule()?;
            key = key::read(&site)?;
            // Tags can be located without it.
            register = (Register::read(&site).map(Arc::new)).map_err(|error| format!("{error:#}"));
        }
        let path = model_path(&site, &overrides);
        let layout = match &trained {
            Some(file) => site.layout_beside(file.model.layout()),
            None => site.layout(),
        };
        site.check_zones(&layout)?;
        let (is_usable, mut problem) = match &trained {
            Some(file) => judge(file, &path, &site, device)?,
            None => (false, None),
        };
        let (trained, set_aside) = match is_usable {
            true => (trained, None),
            false => (None, trained),
        };
        let model = match &trained {
            Some(file) => Some(file.model.clone()),
            None => from_anchors(&layout, &site.config.rooms(), device.kind())
                .inspect_err(|error| {
                    let before = problem
                        .take()
                        .map(|text| format!("{text}. "))
                        .unwrap_or_default();
                    problem = Some(format!("{before}No tag can be located: {error:#}"));
                })
                .ok(),
        };
        let known = model
            .as_ref()
            .map(|model| model.layout().ids())
            .unwrap_or_default();
        let model_id = |anchor: &plils_engine::Anchor| known.get(&anchor.name).copied();
        let deployment = Self {
            model_ids: layout.anchors.iter().map(model_id).collect(),
            model_digest: model.as_ref().map(model::digest).transpose()?,
            baseline: model
                .as_ref()
                .map(|it| Baseline::read(&site, it))
                .transpose()?,
            has_previous_model: model::previous_path(&path).exists(),
            layout: Arc::new(layout),
            broker: broker.transpose()?,
            model_problem: problem,
            site_problem: None,
            site_revision: Drawing::of(&site, device).revision().to_owned(),
            snapshot: Arc::default(),
            key,
            register,
            site,
            model,
            device,
            is_kind_open: candidates.len() > 1 && posted.is_none(),
            inputs,
            trained,
            set_aside,
            overrides,
        };
        let (setup, devices) = (deployment.setup(), deployment.inputs.iter());
        for device in devices.map(|input| input.device).chain(named) {
            setup.decoder(device)?;
        }
        Ok(deployment)
    }

    /// Whether readings of `kind` are of use, or could come to be.
    pub(super) fn takes(&self, kind: Kind) -> bool {
        match &self.trained {
            Some(file) if self.is_kind_open || kind == Kind::Mrpl => {
                fed::can_serve(&file.model, kind)
            }
            None if self.is_kind_open => fed::stand_in(kind).kind() == kind,
            _ => kind == self.device.kind(),
        }
    }

    /// The same site, with readings of `kind` from now on.
    fn settled_on(&self, kind: Kind) -> Result<Self> {
        let mut settled = self.clone();
        settled.overrides.posted = Some(kind);
        Ok(Self {
            snapshot: self.snapshot.clone(),
            site_problem: self.site_problem.clone(),
            ..settled.with_site(self.site.clone())?
        })
    }

    /// What to do about a site that has no input.
    pub fn lack_of_input(&self) -> &'static str {
        match self.site.config.main_device() {
            Some(device) if device.is_scanner() => {
                "there is no input: add the scanners' broker as [mqtt] to site.toml, or post to \
                 /api/v1/observations"
            }
            _ => {
                "there is no input: start with --port, add [[inputs]] to site.toml, or post to \
                 /api/v1/observations"
            }
        }
    }

    /// What decoders need to know.
    pub fn setup(&self) -> Setup {
        Setup::new(&self.site, &self.layout, self.key)
    }

    /// Whether the model came from training, and not from the anchors alone.
    pub fn is_trained(&self) -> bool {
        self.trained.is_some()
    }

    /// The trained model, if that is what locates.
    pub(super) fn trained(&self) -> Option<&ModelFile> {
        self.trained.as_ref()
    }

    /// The trained model, even if it is set aside.
    pub(super) fn last_trained(&self) -> Option<&ModelFile> {
        self.trained.as_ref().or(self.set_aside.as_ref())
    }

    /// Where the anchors stood when that model was trained.
    pub(super) fn trained_layout(&self) -> Option<&Layout> {
        self.last_trained().map(|file| file.model.layout())
    }

    /// Fails, with the cause, if the reader could not run with `site` in place of its own.
    pub(super) fn check_site(&self, site: Site) -> Result<()> {
        Self::new(site, self.trained.clone(), self.overrides.clone()).map(drop)
    }

    /// Fails, with the cause, if the reader would set `file` aside.
    pub(super) fn check_model(&self, file: &ModelFile) -> Result<()> {
        mismatch::check(file, &self.site, self.device)
    }

    /// What would become of the model in use if `site` replaced the present one, in a sentence.
    pub(super) fn effect_on_model(&self, site: &Site) -> Option<&'static str> {
        foresee(self.trained.as_ref()?, &self.site, site, self.device)
    }

    /// Whether both locate alike, so that a locator for one serves the other.
    pub(super) fn has_model_of(&self, other: &Self) -> bool {
        self.model_digest.is_some() && self.model_digest == other.model_digest
    }

    /// A number that changes with the model, within one run.
    pub(super) fn model_digest(&self) -> Option<u64> {
        self.model_digest
    }

    /// The model's id for an anchor of [`Self::layout`], if it knows that anchor.
    fn model_id(&self, anchor: AnchorId) -> Option<AnchorId> {
        *self.model_ids.get(anchor.index())?
    }

    /// Gives an observation the model's anchor ids, and drops the anchors that the model lacks.
    pub(super) fn translate(&self, observation: &mut Observation) {
        let keep = |anchor: &mut AnchorId| self.model_id(*anchor).map(|id| *anchor = id).is_some();
        observation.readings.retain_anchors(keep);
    }

    /// The files whose change calls for [`Self::reload`].
    fn files(&self) -> [PathBuf; 5] {
        let site = &self.site;
        [
            site.path(Site::CONFIG),
            site.path(Site::ANCHORS),
            site.path(boards::FILE),
            site.path(key::FILE),
            self.model_path(),
        ]
    }

    /// Where its model is, or would be.
    pub fn model_path(&self) -> PathBuf {
        model_path(&self.site, &self.overrides)
    }

    /// One line on what it holds.
    pub fn summary(&self) -> String {
        let model = match (&self.model, self.is_trained()) {
            (Some(model), true) => format!("a trained `{}` model", model.method()),
            (Some(model), false) => format!("`{}` from the anchors alone", model.method()),
            (None, _) => "no model".to_owned(),
        };
        let (anchors, zones) = (self.layout.anchors.len(), self.site.config.zones.len());
        format!(
            "{anchors} anchor(s), {zones} zone(s), {} input(s), {model}",
            self.inputs.len()
        )
    }
}

/// Gives the problem if any was lost. Without its token, a site must not be served at all.
fn restore_safeguards(site: &mut Site, snapshot: &Snapshot) -> Result<Option<String>> {
    let path = site.path(Site::CONFIG);
    let mut safeguards = Safeguards::recall(site, Utc::now());
    if !site.config.is_empty() {
        safeguards = safeguards.against_whole_file();
    }
    match safeguards.restore(&mut site.config, snapshot.config()) {
        Some(lost @ Lost::Token) => bail!(lost.complaint(&path)),
        lost => Ok(lost.map(|lost| {
            let complaint = lost.complaint(&path);
            format!("{complaint}; until then, history is kept as it was")
        })),
    }
}

fn model_path(site: &Site, overrides: &Overrides) -> PathBuf {
    overrides
        .model
        .clone()
        .unwrap_or_else(|| site.path(Site::MODEL))
}

fn read_model(site: &Site, overrides: &Overrides) -> Result<Option<ModelFile>> {
    let path = overrides
        .model
        .clone()
        .or_else(|| site.existing(Site::MODEL));
    path.map(|path| ModelFile::read(&path)).transpose()
}

fn from_anchors(layout: &Layout, rooms: &[Room], kind: Kind) -> Result<Model> {
    ensure!(!layout.anchors.is_empty(), "the site has no anchors yet");
    let method = Method::suiting(kind)
        .next()
        .with_context(|| format!("no method takes {kind}"))?;
    let trained = plils_engine::train(
        method,
        &Variant::default(),
        Training {
            rooms,
            ..Training::new(layout, &[])
        },
    )?;
    Ok(trained.model.for_kind(kind))
}
