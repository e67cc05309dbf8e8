//! The libraries that are written in C.

use std::fs;
use std::path::Path;

use super::matrix::Build;
use super::{Check, Library, Recipe, Result, Source, name_in, own_check, words};
use crate::support::{files_under, third_party};

/// What libsodium's `configure` finds everywhere, and on x86-64.
const SODIUM_FEATURES: &str = "MMAP MPROTECT POSIX_MEMALIGN SYS_MMAN_H INLINE_ASM WEAK_SYMBOLS";
const SODIUM_X86_FEATURES: &str = "TI_MODE AMD64_ASM AVX_ASM CPUID MMINTRIN_H EMMINTRIN_H \
    PMMINTRIN_H TMMINTRIN_H SMMINTRIN_H AVXINTRIN_H AVX2INTRIN_H AVX512FINTRIN_H WMMINTRIN_H";
/// The extensions that its files need, by a part of their names.
const SODIUM_EXTENSIONS: [(&str, &str); 5] = [
    ("ssse3", "-mssse3"),
    ("sse41", "-msse4.1"),
    ("avx2", "-mavx2"),
    ("avx512f", "-mavx512f"),
    ("aesni", "-mssse3 -maes -mpclmul"),
];
/// Those of its own tests that are quick under QEMU.
const SODIUM_TESTS: &str = "aead_aes256gcm aead_chacha20poly1305 aead_xchacha20poly1305 auth auth2 \
    box box_easy box_seal chacha20 codecs core1 core4 core6 generichash generichash3 hash kdf kx \
    onetimeauth onetimeauth7 pwhash_argon2id pwhash_scrypt_ll scalarmult scalarmult_ed25519 \
    scalarmult_ristretto255 secretbox secretstream shorthash siphashx24 sodium_utils stream2 \
    stream4 xchacha20";

pub(super) fn library(build: &Build, scratch: &Path) -> Result<Library> {
    let (package, folder, flags, wanted): (_, _, _, fn(&str) -> bool) = match build.library {
        "zlib" => ("libz-sys", "src/zlib", "-DHAVE_UNISTD_H", |name| {
            !name.contains('/')
        }),
        "bzip2" => ("bzip2-sys", "bzip2-1.0.8", "", |name| {
            let parts = "blocksort bzlib compress crctable decompress huffman randtable";
            parts.split(' ').any(|part| part == name)
        }),
        "lz4" => ("lz4-sys", "liblz4/lib", "", |name| !name.contains('/')),
        "zstd" => ("zstd-sys", "zstd/lib", "", |name| {
            let parts = ["common/", "compress/", "decompress/"];
            parts.iter().any(|part| name.starts_with(part))
        }),
        "lua" => ("lua-src", "lua-5.4.9", "-DLUA_USE_POSIX", |_| true),
        _ => return libsodium(build, scratch),
    };
    let folder = third_party(package, folder);
    let mut files = files_under(&folder, ".c")?;
    if build.library == "zstd" && build.is_x86() {
        files.push(format!("{folder}/decompress/huf_decompress_amd64.S"));
    }
    let sources = files
        .iter()
        .map(|file| source(build, &folder, file, words(flags)));
    let sources: Vec<Source> = sources.filter(|each| wanted(&each.name)).collect();
    let mut arguments = own_check(&format!("{}.c", build.library));
    arguments.push(format!("-I{folder}"));
    let check = Check {
        name: "check".to_owned(),
        arguments,
        sources: (0..sources.len()).collect(),
    };
    Ok(Library {
        sources,
        checks: vec![check],
    })
}

fn source(build: &Build, folder: &str, file: &str, flags: Vec<String>) -> Source {
    let command = match file.ends_with(".S") {
        true => [build.driver(), words("-E -P")].concat(),
        false => build.compilation(),
    };
    Source {
        name: name_in(folder, file),
        recipe: Recipe::Compile([command, flags, vec![file.to_owned()]].concat()),
    }
}

fn libsodium(build: &Build, scratch: &Path) -> Result<Library> {
    let path = |part: &str| third_party("libsodium-sys", &format!("libsodium/{part}"));
    let folder = path("src/libsodium");
    // `configure` would make this header.
    fs::create_dir_all(scratch.join("sodium"))?;
    fs::copy(
        path("builds/msvc/version.h"),
        scratch.join("sodium/version.h"),
    )?;
    let mut flags =
        words("-DCONFIGURED -DNATIVE_LITTLE_ENDIAN -fno-strict-aliasing -I.. -I../sodium");
    flags.extend(["", "/sodium"].map(|part| format!("-I{folder}/include{part}")));
    let mut features = words(SODIUM_FEATURES);
    let mut files = files_under(&folder, ".c")?;
    if build.is_x86() {
        features.extend(words(SODIUM_X86_FEATURES));
        files.push(format!(
            "{folder}/crypto_scalarmult/curve25519/sandy2x/sandy2x.S"
        ));
        files.push(format!(
            "{folder}/crypto_stream/salsa20/xmm6/salsa20_xmm6-asm.S"
        ));
    }
    flags.extend(features.iter().map(|feature| format!("-DHAVE_{feature}")));
    let with_extensions = |file: &String| {
        let is_needed =
            |(part, _): &&(&str, &str)| build.is_x86() && name_in(&folder, file).contains(part);
        let extensions = SODIUM_EXTENSIONS.iter().find(is_needed);
        let extensions = words(extensions.map_or("", |(_, flags)| flags));
        source(build, &folder, file, [flags.clone(), extensions].concat())
    };
    // With this macro a test prints its results, where it would compare them with a file.
    let check = |name: &str| Check {
        name: name.to_owned(),
        arguments: [
            vec![
                path(&format!("test/default/{name}.c")),
                format!("-I{}", path("test/quirks")),
            ],
            words("-DBROWSER_TESTS"),
            flags.clone(),
        ]
        .concat(),
        sources: (0..files.len()).collect(),
    };
    Ok(Library {
        sources: files.iter().map(with_extensions).collect(),
        checks: SODIUM_TESTS.split_whitespace().map(check).collect(),
    })
}
