//! A statically linked program, decoded wherever control goes.

use object::{Object, ObjectSegment, ObjectSymbol, SymbolKind};
use portwise_isa::{Architecture, Executable, Fetched};

use crate::error::{Error, Result};
use crate::limits::MAX_FILE_BYTES;
use crate::platform::{DecodeBytes, Platform};

/// An ELF executable that needs no relocation.
pub struct Linked {
    architecture: Architecture,
    segments: Vec<(u64, Vec<u8>)>,
    /// In address order.
    symbols: Vec<(u64, String)>,
    decoder: Box<dyn DecodeBytes>,
}

impl Linked {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let malformed = |error| Error::new(format!("the linked program is malformed: {error}"));
        let file = object::File::parse(bytes).map_err(malformed)?;
        let platform = Platform::all().find(|it| it.objects.machine == file.architecture());
        let platform = platform.ok_or_else(|| {
            let known = Platform::listed(|it| it.set().name, " or ");
            Error::new(format!("the linked program is not {known} code"))
        })?;
        let mut segments = Vec::new();
        for segment in file.segments() {
            if segment.size() > MAX_FILE_BYTES {
                return Err(Error::new("the linked program is too large"));
            }
            let mut contents = segment.data().map_err(malformed)?.to_vec();
            contents.resize(segment.size() as usize, 0);
            segments.push((segment.address(), contents));
        }
        let named = file.symbols().filter_map(|symbol| {
            let is_exported =
                !symbol.is_undefined() && (symbol.kind() == SymbolKind::Text || symbol.is_global());
            is_exported.then_some((symbol.address(), symbol.name().ok()?.to_owned()))
        });
        let mut symbols: Vec<_> = named.collect();
        symbols.sort();
        Ok(Self {
            architecture: platform.architecture,
            segments,
            symbols,
            decoder: (platform.code.bytes_decoder)()?,
        })
    }

    /// The address of a function.
    pub fn address_of(&self, name: &str) -> Result<u64> {
        let found = self.symbols.iter().find(|(_, each)| each == name);
        let missing = || Error::new(format!("the linked program has no function `{name}`"));
        found.map(|&(address, _)| address).ok_or_else(missing)
    }
}

fn bytes_from(segments: &[(u64, Vec<u8>)], address: u64) -> Option<&[u8]> {
    segments.iter().find_map(|(start, bytes)| {
        let rest = bytes.get(usize::try_from(address.checked_sub(*start)?).ok()?..)?;
        (!rest.is_empty()).then_some(rest)
    })
}

impl Executable for Linked {
    fn architecture(&self) -> Architecture {
        self.architecture
    }

    fn segments(&self) -> &[(u64, Vec<u8>)] {
        &self.segments
    }

    fn fetch(&mut self, address: u64) -> Option<Fetched> {
        let start = address & !Platform::of(self.architecture).code.mode_bit;
        self.decoder
            .in_program(bytes_from(&self.segments, start)?, address)
    }

    fn describe(&self, address: u64) -> String {
        let after = self.symbols.partition_point(|&(start, _)| start <= address);
        match after.checked_sub(1).map(|index| &self.symbols[index]) {
            Some((start, name)) => format!("{name}+{:#x}", address - start),
            None => format!("{address:#x}"),
        }
    }
}
