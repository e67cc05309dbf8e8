//! The files that users bring, unedited.

use std::fs;
use std::path::Path;
use std::process::Command;

use portwise_asm::{Input, Options, Selection, Unit, decode_hex, load};
use portwise_isa::Architecture;

use crate::support::{cases, only_region, texts, unit};

const SOURCE: &str = r#"
extern "C" void other(long);
extern long factor;
namespace hash {
long mix(long a, long n) { do { a = a * factor ^ a >> 7; } while (--n); return a; }
}
extern "C" long pick(long a, int n) {
  switch (n) { case 0: other(a); case 1: a *= 3; case 2: other(a); break; case 3: return 9; case 4: other(5); }
  return a;
}
extern "C" double scale(double x) { return x * 1.25; }
extern "C" const char *text() { return "a;b#c/*d\"//"; }
"#;

/// Runs shell lines in a new folder that holds `SOURCE`, and loads each file that they name `out*`.
fn products(script: &str) -> Vec<Unit> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cpp"), SOURCE).unwrap();
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let paths = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let is_product = |path: &Path| {
        path.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("out")
    };
    let units: Vec<Unit> = paths
        .filter(|path| is_product(path))
        .map(|path| load(Input::Path(&path), &Options::default()).unwrap())
        .collect();
    assert!(!units.is_empty());
    units
}

fn named(unit: &Unit, symbol: &str) -> Vec<String> {
    let selection = Selection {
        symbol: Some(symbol.to_owned()),
        label: None,
    };
    let (function, region) = unit.select(&selection).unwrap().remove(0);
    assert!(region.is_loop, "{}", unit.name());
    texts(&function.instructions[region.range])
}

fn assert_finds_the_loop(units: &[Unit]) {
    for unit in units {
        let body = named(unit, "mix").join("\n");
        assert!(
            body.contains("mul") && body.contains('7'),
            "{}: {body}",
            unit.name()
        );
        assert!(unit.functions().unwrap().len() >= 4, "{}", unit.name());
    }
}

#[test]
fn every_form_of_the_plain_loop_holds_the_same_two_multiplications() {
    let table = fs::read_to_string(cases().join("cases.tsv")).unwrap();
    let rows = table.lines().map(|line| Vec::from_iter(line.split('\t')));
    let is_plain = |row: &Vec<&str>| {
        row[1].starts_with("forms/") && row[3] == "6" && !row[1].contains("fragment")
    };
    let rows: Vec<_> = rows.filter(is_plain).collect();
    assert!(rows.len() >= 25);
    for row in rows {
        let unit = load(Input::Path(&cases().join(row[1])), &Options::default()).unwrap();
        let (function, region) = unit.select(&Selection::default()).unwrap().pop().unwrap();
        let body = texts(&function.instructions[region.range]);
        assert!(
            body[..2]
                .iter()
                .all(|each| each.starts_with("imul") && each.ends_with("%rax")),
            "{}",
            unit.name()
        );
        assert_eq!(
            body.len(),
            if region.is_loop { 4 } else { 2 },
            "{}",
            unit.name()
        );
    }
}

#[test]
fn gcc_output_and_what_binutils_make_of_it() {
    assert_finds_the_loop(&products(
        "cc -O2 -g -fPIC -S k.cpp -o out.s
         cc -O2 -masm=intel -fverbose-asm -S k.cpp -o out-intel.s
         grep -v '^[[:space:]]\\+\\.' out-intel.s | c++filt > out-paste.s
         cc -c out.s -o out.o; ar rc out.a out.o; cc -shared out.o -o out.so; strip out.so -o out-stripped.so
         cc -nostdlib -no-pie out.o -e pick -Wl,--unresolved-symbols=ignore-all -o out-program
         objdump -d out.o > out-plain.txt; objdump -drC -Mintel out.o > out-relocations.txt
         objdump -dSl out.so > out-source.txt; objdump -d --no-show-raw-insn out.so > out-text.txt",
    ));
}

#[test]
fn clang_output_for_every_format() {
    let units = products(
        "clang=$(command -v clang-19 || command -v clang)
         for target in x86_64-linux-gnu x86_64-apple-macos11 x86_64-pc-windows-msvc x86_64-w64-mingw32 thumbv7a-linux-gnueabihf; do
           $clang --target=$target -Os -g -S k.cpp -o out-$target.s
           $clang --target=$target -c out-$target.s -o out-$target.o
         done",
    );
    assert_finds_the_loop(&units);
    for unit in units
        .iter()
        .filter(|unit| unit.architecture() == Architecture::X86)
    {
        let selection = Selection {
            symbol: Some("scale".to_owned()),
            label: None,
        };
        let (function, _) = unit.select(&selection).unwrap().remove(0);
        let mut operands = function.instructions.iter().flat_map(|each| &each.operands);
        let symbol = operands
            .find_map(|operand| operand.address()?.symbol.as_ref())
            .unwrap();
        assert!(
            unit.data(symbol)
                .unwrap()
                .starts_with(&1.25f64.to_le_bytes()),
            "{}",
            unit.name()
        );
        assert_ne!(function.follows_abi, function.lacks_red_zone);
        assert_eq!(
            function.follows_abi,
            !unit.name().contains("-w"),
            "{}",
            unit.name()
        );
    }
}

#[test]
fn rustc_output_goes_by_demangled_names() {
    let units = products(
        "echo '#[inline(never)] pub fn mix(x: &[u64]) -> u64 { x.iter().fold(1u64, |a, b| a.wrapping_mul(*b) ^ a >> 7) }' > hash.rs
         rustc -Copt-level=1 -g --crate-type lib --emit asm=out.s,link=out.rlib hash.rs",
    );
    for unit in units {
        assert_eq!(named(&unit, "hash::mix"), named(&unit, "mix"));
    }
}

#[test]
fn snippets_are_read_in_the_syntax_that_they_show() {
    let snippets = [
        "add rax, [rdi+8] ; imul rax, rax",
        "add rax, qword [rdi+8]",
        "ADD RAX, QWORD PTR [RDI+8] # comment",
        "\u{a0}\u{a0}addq\u{a0}8(%rdi), %rax\u{1a}",
        "#define AT 8\nadd AT(%rdi), %rax",
        "#define\u{a0}AT\u{a0}8\nadd AT(%rdi), %rax",
        "# if this were a directive, it would fail\nadd ';' - 51(%rdi), %rax",
        "  401000:\t48 03 47 08          \tadd    0x8(%rdi),%rax",
        ".byte 0x48, 0x03, 0x47, 0x08",
        "add rax, qword ptr [rdi+0Ah-2]",
        "add rax, qword [rdi+8]\nsection .data\na: db 10\nb: dd 20",
        ".section .debug_info\n.long 1\n.previous\nadd 8(%rdi), %rax",
        ".section .mine\nadd 8(%rdi), %rax",
    ];
    for snippet in snippets {
        let (function, _) = only_region(&unit("<stdin>", snippet));
        assert_eq!(
            texts(&function.instructions),
            ["add 8(%rdi), %rax"],
            "{snippet}"
        );
    }
}

#[test]
fn markers_may_overlap_and_survive_the_preprocessor() {
    let text = "// LLVM-MCA-BEGIN a\ninc %rax\n/* LLVM-MCA-BEGIN b */\ninc %rbx\n# LLVM-MCA-END a\n\
                #if 0\n# LLVM-MCA-BEGIN dead\n#endif\ninc %rcx # LLVM-MCA-END b\ninc %rdx\n";
    let found = unit("a.S", text).select(&Selection::default()).unwrap();
    let regions: Vec<_> = found
        .iter()
        .map(|(_, region)| (&*region.name, region.range.clone()))
        .collect();
    assert_eq!(regions, [("a", 0..2), ("b", 1..3)]);
}

#[test]
fn defines_and_includes_reach_each_assembler() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("gnu.inc"),
        ".macro bump\nadd $(N), %rax\n.endm\n",
    )
    .unwrap();
    fs::write(
        folder.path().join("nasm.inc"),
        "%macro bump 0\nadd rax, N\n%endmacro\n",
    )
    .unwrap();
    let options = Options {
        architecture: None,
        defines: vec!["N=5".to_owned()],
        includes: vec![folder.path().to_owned()],
    };
    for (name, text) in [
        ("a.s", ".include \"gnu.inc\""),
        ("a.S", "#include <gnu.inc>"),
        ("a.asm", "%include \"nasm.inc\""),
    ] {
        let bytes = format!("{text}\nbump\n").into_bytes();
        let (function, _) = only_region(
            &load(
                Input::Bytes {
                    name,
                    bytes: &bytes,
                },
                &options,
            )
            .unwrap(),
        );
        assert_eq!(texts(&function.instructions), ["add $5, %rax"]);
        assert_eq!(function.instructions[0].origin.as_ref().unwrap().line, 2);
    }
}

#[test]
fn hexadecimal_bytes_are_a_block_or_a_loop() {
    for (hex, is_loop) in [
        ("48ffc0 75fb", true),
        ("0x48,0xff,0xc0,0x75,0x00", false),
        (r"\x48\xFF\xC0\x90", false),
    ] {
        let (function, region) = decode_hex(hex, Architecture::X86).unwrap();
        assert_eq!(
            (
                &*function.instructions[0].to_string(),
                region.range,
                region.is_loop
            ),
            ("inc %rax", 0..2, is_loop)
        );
    }
}
