//! Tells what kind of file an input is, and reads it as that.

use portwise_isa::{Architecture, Program};

use crate::binary::{is_binary, read_images};
use crate::code::Module;
use crate::error::{Error, Failure, Result};
use crate::image::Image;
use crate::input::{Input, Options, Settings};
use crate::kernel::{is_kernel, read_kernel};
use crate::platform::wrong_architecture;
use crate::source::{Source, load_source, with_own_names};
use crate::text::File;
use crate::unit::Unit;

/// What a file holds.
#[derive(Debug)]
pub enum Loaded {
    Unit(Unit),
    /// A program over virtual registers, in the text format for kernels.
    Kernel(Program),
}

/// Reads code over physical registers from a file of any kind, assembling it if it is a source.
pub fn load(input: Input, options: &Options) -> Result<Unit> {
    Settings::from(options).load(input)
}

impl Settings {
    /// As [`load`].
    pub fn load(&self, input: Input) -> Result<Unit> {
        Ok(load_unit(input, self)?)
    }

    /// As [`load_any`].
    pub fn load_any(&self, input: Input) -> Result<Loaded> {
        Ok(read(input, self)?)
    }
}

pub(crate) fn load_unit(input: Input, options: &Settings) -> Result<Unit, Failure> {
    match read(input, options)? {
        Loaded::Unit(unit) => Ok(unit),
        Loaded::Kernel(_) => {
            let cause = "this is a kernel over virtual registers; `portwise schedule` turns it into plain assembly";
            Err(Error::new(cause).in_file(&input.name()).into())
        }
    }
}

/// Like [`load`], but also reads kernels.
pub fn load_any(input: Input, options: &Options) -> Result<Loaded> {
    Settings::from(options).load_any(input)
}

fn read(input: Input, options: &Settings) -> Result<Loaded, Failure> {
    let name = input.name();
    let bytes = input.bytes().map_err(|error| error.in_file(&name))?;
    let for_user = |error: Error| Error {
        cause: with_own_names(&error.cause).into_owned(),
        ..error.in_file(&name)
    };
    interpret(&name, &bytes, options).map_err(|failure| failure.map(for_user))
}

fn interpret(name: &str, bytes: &[u8], options: &Settings) -> Result<Loaded, Failure> {
    let module = |mut image: Image, source: Option<Source>| {
        image.has_either_convention = options.knows_windows
            && image.architecture == Architecture::X86
            && !source.as_ref().is_some_and(|it| it.may_vary_by_system);
        Module::new(image, source)
    };
    let modules = if is_binary(bytes) {
        let images = read_images(bytes)?.into_iter();
        images.map(|image| module(image, None)).collect()
    } else {
        let file = File::decode(name, bytes)?;
        if is_kernel(&file) {
            return Ok(Loaded::Kernel(read_kernel(file, options)?));
        }
        let (image, source) = load_source(file, options)?;
        vec![module(image, Some(source))]
    };
    let first = modules
        .first()
        .ok_or_else(|| Error::new("the archive holds no objects"))?;
    let wanted = options.architecture.unwrap_or(first.image.architecture);
    match modules
        .iter()
        .find(|module| module.image.architecture != wanted)
    {
        Some(other) => Err(Error::new(wrong_architecture(other.image.architecture, wanted)).into()),
        None => Ok(Loaded::Unit(Unit::new(name, options, modules))),
    }
}
