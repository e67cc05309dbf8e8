//! A rewrite changes the region's instructions and nothing else.

use std::fs;

use portwise_asm::{
    Error, Input, Options, Replacement, Selection, Stretch, Unit, load, standalone,
};
use portwise_isa::{Constant, Instruction};

use crate::support::{cases, only_region, texts, try_unit, unit};

/// Rewrites the only region after `change`, and checks that it loads as it was meant to.
fn try_rewrite(unit: &Unit, change: impl Fn(&mut Replacement)) -> Result<Vec<u8>, Error> {
    let (function, region) = only_region(unit);
    let mut replacement = Replacement {
        function: &function,
        region: &region,
        prologue: Vec::new(),
        stretches: Vec::new(),
        epilogue: Vec::new(),
    };
    change(&mut replacement);
    let mut meant = function.instructions[..region.range.end].to_vec();
    for stretch in replacement.stretches.iter().rev() {
        meant.splice(stretch.range.clone(), stretch.instructions.clone());
    }
    meant.drain(..region.range.start);
    meant.truncate(meant.len() - usize::from(region.is_loop));
    let bytes = unit.rewrite(&[replacement])?;
    let (again, found) = unit.reload(&bytes)?.find_again(unit, &function, &region)?;
    let body =
        &again.instructions[found.range.start..found.range.end - usize::from(region.is_loop)];
    assert_eq!(
        texts(body),
        texts(&meant),
        "{}",
        String::from_utf8_lossy(&bytes)
    );
    Ok(bytes)
}

fn swap_first_two(replacement: &mut Replacement) {
    let start = replacement.region.range.start;
    let mut instructions = replacement.function.instructions[start..start + 2].to_vec();
    instructions.reverse();
    replacement.stretches.push(Stretch {
        range: start..start + 2,
        instructions,
    });
}

fn swap_and_print(replacement: &mut Replacement) {
    swap_first_two(replacement);
    replacement.stretches[0]
        .instructions
        .iter_mut()
        .for_each(|each| each.encoding = None);
}

#[track_caller]
fn rewritten(name: &str, text: &str, change: impl Fn(&mut Replacement)) -> String {
    String::from_utf8(try_rewrite(&unit(name, text), change).unwrap()).unwrap()
}

fn first(replacement: &Replacement) -> Instruction {
    replacement.function.instructions[replacement.region.range.start].clone()
}

#[test]
fn every_form_can_be_rewritten() {
    for entry in fs::read_dir(cases().join("forms")).unwrap() {
        let path = entry.unwrap().path();
        let unit = load(Input::Path(&path), &Options::default()).unwrap();
        let is_single = unit.select(&Selection::default()).unwrap().len() == 1;
        // These have a conditional or a label between their first two instructions.
        let is_parted = path.ends_with("cpp-define-if.S") || path.ends_with("rustc-debug.s");
        if unit.is_source() && is_single && !is_parted {
            try_rewrite(&unit, swap_first_two).unwrap();
            try_rewrite(&unit, swap_and_print).unwrap();
            assert_eq!(
                try_rewrite(&unit, |_| {}).unwrap(),
                fs::read(&path).unwrap()
            );
        }
    }
}

#[test]
fn encodings_and_line_ends_are_kept() {
    let text = |a, b| format!("# é\r\nl:\r\n\t{a}\r\n\t{b}\r\n\tjnz l");
    let (before, after) = (text("inc %rax", "dec %rbx"), text("dec %rbx", "inc %rax"));
    let encodings: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.into(),
        |text| text.replace('\n', "").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.chars().map(|each| each as u8).collect(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let bytes = try_rewrite(&unit("a.s", encode(&before)), swap_and_print).unwrap();
        assert_eq!(bytes, encode(&after));
    }
}

#[test]
fn comments_and_prefixes_go_with_their_instructions() {
    let before =
        "l:\n  INC %rax # one\n\n  # about two\n  .byte 0x3e\n  dec %rbx /* two\n */\n  jnz l\n";
    let after =
        "l:\n  # about two\n  .byte 0x3e\n  dec %rbx /* two\n */\n\n  INC %rax # one\n  jnz l\n";
    assert_eq!(rewritten("a.s", before, swap_first_two), after);
}

#[test]
fn a_comment_after_several_statements_stays_with_the_last() {
    let after = rewritten(
        "a.s",
        "l: inc %rax; dec %rbx; nop # all\njnz l\n",
        swap_and_print,
    );
    assert_eq!(after, "l:\n\tdec %rbx\n\tinc %rax\n\tnop\t# all\njnz l\n");
}

#[test]
fn symbols_keep_their_spelling() {
    let head = "#define m25 long_m25\n#define NAME(x) my_##x\nl:\n";
    let before = format!("{head}pand m25+16(%rip),%xmm0\nmov NAME(b)(%rip),%rax\njnz l\n");
    let after = format!("{head}mov my_b(%rip), %rax\npand m25+16(%rip), %xmm0\njnz l\n");
    assert_eq!(rewritten("a.S", &before, swap_and_print), after);
}

#[test]
fn a_macro_is_written_out_where_it_is_used() {
    let head = ".macro two r\n inc \\r\n dec %rbx\n.endm\ntwo %rcx\nl:\n";
    let after = rewritten(
        "a.s",
        &format!("{head} two %rax\n two %rdx\n jnz l\n"),
        swap_first_two,
    );
    assert_eq!(
        after,
        format!("{head} dec %rbx\n inc %rax\n two %rdx\n jnz l\n")
    );
}

#[test]
fn a_preprocessor_macro_may_span_lines() {
    let head = "#define TWO(a, b) inc a; \\\n dec b\nl:\n";
    let after = rewritten(
        "a.S",
        &format!("{head}\tTWO(%rax,\n\t%rbx)\n\tjnz l\n"),
        swap_first_two,
    );
    assert_eq!(after, format!("{head}\tdec %rbx\n\tinc %rax\n\tjnz l\n"));
}

#[test]
fn a_counted_repetition_keeps_its_counter() {
    let before = "i = 0\nl:\n.rept 2\nadd 8*i(%rdi), %rax\ni = i + 1\n.endr\njnz l\nmov $i, %eax\n";
    let after = rewritten("a.s", before, swap_first_two);
    let (function, _) = only_region(&unit("a.s", after));
    assert_eq!(function.instructions[3].to_string(), "mov $2, %eax");
}

#[test]
fn a_loop_inside_a_macro_leaves_later_uses_intact() {
    let gnu = ".macro f n\n.globl \\n\n\\n:\n.cfi_startproc\n.Ll\\@: inc %rax\ndec %rbx\njnz .Ll\\@\nret\n.cfi_endproc\n.endm\nf a\nf b\n";
    let nasm =
        "%macro f 1\nglobal %1\n%1:\n%%l: inc rax\ndec rbx\njnz %%l\nret\n%endmacro\nf a\nf b\n";
    for unit in [unit("a.s", gnu), unit("a.asm", nasm)] {
        let found = unit.select(&Selection::default()).unwrap();
        let replacements: Vec<Replacement> = found
            .iter()
            .map(|(function, region)| {
                let (prologue, epilogue) = (Vec::new(), Vec::new());
                let mut replacement = Replacement {
                    function,
                    region,
                    prologue,
                    stretches: Vec::new(),
                    epilogue,
                };
                swap_first_two(&mut replacement);
                replacement
            })
            .collect();
        for (count, second) in [(1, "inc %rax"), (2, "dec %rbx")] {
            let again = unit
                .reload(&unit.rewrite(&replacements[..count]).unwrap())
                .unwrap();
            let starts: Vec<String> = again
                .functions()
                .unwrap()
                .iter()
                .map(|each| each.instructions[0].to_string())
                .collect();
            assert_eq!(starts, ["dec %rbx", second]);
        }
    }
}

#[test]
fn bytes_are_split_into_their_instructions() {
    let before = "l:\n\t.byte 0x48,0xff,0xc0, 0x48,0xff,0xcb, 0x90\n\tjnz l\n";
    assert_eq!(
        rewritten("a.s", before, swap_first_two),
        "l:\n\tdec %rbx\n\tinc %rax\n\tnop\n\tjnz l\n"
    );
}

#[test]
fn a_prologue_goes_before_the_alignment_and_an_epilogue_before_the_next_label() {
    let before = "f:\n\t.p2align 4\n1:\tinc %rax\n\tjnz 1b\n2:\tret\n";
    let after = rewritten("a.s", before, |replacement| {
        replacement.prologue.push(first(replacement));
        replacement.epilogue.push(first(replacement));
    });
    assert_eq!(
        after,
        "f:\n\tinc %rax\n\t.p2align 4\n1:\tinc %rax\n\tjnz 1b\n\tinc %rax\n2:\tret\n"
    );
}

#[test]
fn what_cannot_be_done_right_is_refused() {
    let refusal = |name, text: &str, change: fn(&mut Replacement)| {
        try_rewrite(&unit(name, text), change).unwrap_err().cause
    };
    let conditional = "l: inc %rax\n#ifndef X\ndec %rbx\n#endif\njnz l\n";
    assert!(refusal("a.S", conditional, swap_first_two).contains("runs across"));
    let entered = ".globl l\nl: inc %rax\njnz l\nret\n";
    assert!(
        refusal("a.s", entered, |each| each.prologue.push(first(each))).contains("callers enter")
    );
    let included = format!("#include \"{}\"\n", cases().join("forms/plain.s").display());
    assert!(refusal("a.S", &included, swap_first_two).contains("included from"));
}

#[test]
fn literals_and_data_after_the_region_keep_their_identity() {
    let arm = ".syntax unified\nl: ldr r0, =0x12345678\nldr r1, =other+4\nadr r2, table\nbne l\nbx lr\ntable: .word 1\n";
    let x86 = "l: lea table-128(%rip), %rax\npand table+16(%rip), %xmm0\njnz l\nret\ntable: .quad 1, 2, 3, 4\n";
    for text in [arm, x86] {
        let symbols = |unit: &Unit| {
            let (function, _) = only_region(unit);
            let addresses = function.instructions.iter().flat_map(|each| &each.operands);
            let symbols = addresses.filter_map(|operand| operand.address()?.symbol.as_ref());
            symbols
                .map(|each| (each.base.clone(), each.offset))
                .collect::<std::collections::BTreeSet<_>>()
        };
        let before = unit("a.s", text);
        let bytes = try_rewrite(&before, |replacement| {
            swap_and_print(replacement);
            let copy = first(replacement);
            replacement.stretches[0].instructions.push(copy);
        });
        assert!(symbols(&before).len() >= 2);
        assert_eq!(symbols(&unit("a.s", bytes.unwrap())), symbols(&before));
    }
}

#[test]
fn a_standalone_function_loads_as_it_was_given() {
    let x86 = "f: vmovdqa mask(%rip), %ymm0\nstep: dec %rdi\njnz step\nret\n";
    let arm =
        ".syntax unified\nmask: .word 0\nf: adr r1, mask\nstep: subs r0, r0, #1\nbne step\nbx lr\n";
    for text in [x86, arm] {
        let (function, _) = only_region(&unit("a.s", text));
        let mask = Constant {
            name: "mask".to_owned(),
            bytes: (0..32).collect(),
        };
        let again = try_unit("f.S", standalone(&function, std::slice::from_ref(&mask))).unwrap();
        let (found, region) = only_region(&again);
        assert_eq!(
            (texts(&found.instructions), &*region.name),
            (texts(&function.instructions), "step")
        );
        assert!(found.follows_abi);
        let symbol = found.instructions[0].operands[1]
            .address()
            .unwrap()
            .symbol
            .clone()
            .unwrap();
        assert_eq!(
            (&*symbol.base, symbol.offset, symbol.is_read_only),
            ("mask", 0, true)
        );
        assert!(again.data(&symbol).unwrap().starts_with(&mask.bytes));
    }
}

#[test]
fn a_repetition_may_have_its_short_name() {
    let before = "l:\n.rep 2\nadd (%rdi), %rax\ninc %rdi\n.endr\njnz l\n";
    assert_eq!(only_region(&unit("a.s", before)).1.range.len(), 5);
}

#[test]
fn registers_may_go_by_another_machines_names() {
    let source = "#define d0 %rax\n#define x1 %rcx\nl: add d0, x1\nsub x1, d0\njnz l\n";
    let (function, _) = only_region(&unit("a.S", source));
    assert_eq!(function.instructions[0].to_string(), "add %rax, %rcx");
}
