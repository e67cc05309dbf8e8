//! What a prediction takes for granted, and what it cannot see.

use portwise_isa::x86::{self, EncodingKind, Mnemonic};
use portwise_isa::{Architecture, Chain, FileId, Flow, Instruction, RegisterClass, RegisterUse};
use portwise_sim::Visit;

pub(crate) fn of(
    instructions: &[Instruction],
    path: &[Visit],
    is_loop: bool,
    calls: Option<&[Chain]>,
) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(chains) = calls {
        notes.push(match chains {
            [] => "there is no loop, so the figure is for one of many calls that do not wait for each other; --chain makes them wait".to_owned(),
            _ => "the figure is for one of many calls, each of which waits for the one before".to_owned(),
        });
    } else if !is_loop {
        notes.push("there is no loop, so the block is taken to repeat without end".to_owned());
    }
    let body = path[..path.len() - usize::from(is_loop)].iter();
    let body: Vec<_> = (body.map(|it| (it, instructions[it.index].effects().flow))).collect();
    let mut note = |is_it: &dyn Fn(&Visit, Flow) -> bool, subjects: [&str; 2], assumption: &str| {
        let found = body.iter().filter(|(visit, flow)| is_it(visit, *flow));
        let found: Vec<_> = found.map(|(visit, _)| &instructions[visit.index]).collect();
        let subject = match found.as_slice() {
            [] => return,
            [only] => format!("the {}{} is", subjects[0], place(only, "at")),
            [first, ..] => format!(
                "{} {}{} are",
                found.len(),
                subjects[1],
                place(first, "from")
            ),
        };
        notes.push(format!("{subject} {assumption}"));
    };
    let branches = ["branch", "branches"];
    note(
        &|visit, flow| flow == Flow::Branch && !visit.is_taken,
        branches,
        "assumed not taken",
    );
    let skipped = match instructions.len() - path.len() {
        1 => "taken, so one instruction is left out".to_owned(),
        count => format!("taken, so {count} instructions are left out"),
    };
    let ends_early =
        |visit: &Visit| Some(visit) == path.last() && visit.index + 1 < instructions.len();
    note(&|visit, _| visit.is_taken, branches, &skipped);
    note(
        &|_, flow| flow == Flow::IndirectJump,
        ["indirect jump", "indirect jumps"],
        "assumed to lead to the next instruction",
    );
    note(
        &|_, flow| flow == Flow::Call,
        ["call", "calls"],
        "counted without the code that is called",
    );
    note(
        &|visit, _| is_repeated(&instructions[visit.index]),
        [
            "repeated string instruction",
            "repeated string instructions",
        ],
        "timed for a few elements; more take longer",
    );
    if let Some(last) = path.last().filter(|it| is_loop && ends_early(it)) {
        let at = place(&instructions[last.index], "at");
        notes.push(format!(
            "the branch{at} ends the pass, so what follows it is left out"
        ));
    }
    let code: Vec<_> = path.iter().map(|it| &instructions[it.index]).collect();
    notes.extend(transition(&code));
    notes
}

fn is_repeated(instruction: &Instruction) -> bool {
    x86::opcode_of(instruction).is_some_and(|it| it.repeat || it.repeat_not_equal)
}

/// A warning of SSE code that runs while AVX code has left upper halves in use. The code repeats,
/// so the two may stand in either order.
fn transition(code: &[&Instruction]) -> Option<String> {
    let near = Architecture::X86.instruction_set().files[FileId::Vector].numbers();
    let mut wide = None;
    for &instruction in code.iter().chain(code) {
        let form = x86::opcode_of(instruction)?.code;
        let mut operands = instruction.operands.iter().filter_map(|it| it.register());
        let is_wide = |it: &RegisterUse| {
            let named = instruction.operands.first().and_then(|it| it.register());
            named.is_some_and(|named| named.same_whole(it.register) && named.bytes > 16)
                && it.register.number().is_some_and(|it| near.contains(it))
        };
        if matches!(form.mnemonic(), Mnemonic::Vzeroupper | Mnemonic::Vzeroall) {
            wide = None;
        } else if !operands.any(|it| it.class == RegisterClass::Vector) {
            continue;
        } else if form.encoding() != EncodingKind::Legacy {
            wide = wide.or(instruction
                .effects()
                .writes
                .iter()
                .any(is_wide)
                .then_some(instruction));
        } else if let Some(wide) = wide {
            return Some(format!(
                "`{instruction}`{} is SSE code, and runs after `{wide}`{} with no `vzeroupper` \
                 between; that can cost hundreds of cycles a pass, which are not counted",
                place(instruction, "at"),
                place(wide, "at"),
            ));
        }
    }
    None
}

fn place(instruction: &Instruction, preposition: &str) -> String {
    let origin = instruction.origin.as_ref();
    origin
        .map(|origin| format!(" {preposition} line {}", origin.line))
        .unwrap_or_default()
}
