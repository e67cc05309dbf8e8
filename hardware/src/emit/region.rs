//! A region as a function that runs it for a given number of trips, and the table that drives it.

use std::time::Duration;

use portwise_isa::Caller;

use super::{Assembly, Purpose, Symbols, layout};
use crate::Error;
use crate::plan::{Control, Place, Plan};
use crate::subject::{Body, Role};

/// Code keeps its place in a block of this size, on which decoding and the µop cache depend.
const CODE_LINE: u64 = 64;
/// In bytes, on any machine.
const LONGEST_JUMP: u64 = 8;

/// The assembly that `measure.c` runs.
pub(crate) fn regions(bodies: &[Body], plans: &[Plan], time: Duration) -> Result<Assembly, Error> {
    let mut out = Assembly::new(bodies[0].architecture(), bodies.len(), time);
    let mut records = Vec::new();
    for (number, (body, plan)) in bodies.iter().zip(plans).enumerate() {
        let name = format!("portwise_region_{number}");
        let labels = function(&mut out, &name, body, plan)?;
        records.extend(record(&mut out, name, plan, labels));
    }
    out.global("portwise_regions", records);
    out.arena(plans.iter().map(|plan| plan.arena_bytes).max().unwrap_or(0));
    Ok(out)
}

#[derive(Default)]
struct Labels {
    /// The start of each instruction in each copy, and the end.
    marks: Vec<String>,
    /// Each side branch that the harness may reverse.
    sides: Vec<String>,
}

/// Where in its line the region started, if its bytes still lie as they did.
fn offset_in_line(body: &Body) -> u64 {
    let encodings = body.instructions.iter().map(|each| each.encoding.as_ref());
    let addresses: Option<Vec<u64>> = encodings.map(|each| Some(each?.address)).collect();
    let in_order = addresses.filter(|addresses| addresses.is_sorted());
    in_order.map_or(0, |addresses| addresses[0] % CODE_LINE)
}

fn function(out: &mut Assembly, name: &str, body: &Body, plan: &Plan) -> Result<Labels, Error> {
    let target = out.target;
    let length = body.instructions.len();
    let mut labels = Labels::default();
    (labels.marks).resize_with(length * plan.copies + 1, || out.new_label());
    let (top, exit) = (labels.marks[0].clone(), out.new_label());
    out.enter(name, body.instructions, Purpose::Timing);
    if let Control::Added {
        register: Some(number),
    } = plan.control
    {
        (target.load_word)(out, number, "portwise_counter");
    }
    let symbols = Symbols {
        address: &|symbol| plan.symbol(symbol),
        word: &|address| plan.word(address),
    };
    let again = out.new_label();
    if let (Some(caller), Control::Added { register }) = (&body.caller, plan.control) {
        out.line(format_args!("{again}:"));
        set_up(out, caller, &symbols)?;
        if body.is_call {
            out.line(format_args!("{} {top}", target.call));
            (target.count)(out, register, &again);
            out.line(format_args!("{} {exit}", target.jump));
        }
    }
    let (jump, unit) = (target.jump, target.code_alignment);
    let offset = offset_in_line(body) / unit * unit;
    let (line, way_out) = (out.new_label(), out.new_label());
    let [before, at] = [CODE_LINE + offset - LONGEST_JUMP, CODE_LINE + offset];
    out.line(format_args!(
        "{jump} {top}\n.balign {CODE_LINE}\n{line}:\n.org {line}+{before}\n\
         {way_out}: {jump} {exit}\n.org {line}+{at}"
    ));
    let way_out = if body.exits_backward { &way_out } else { &exit };
    let is_own = matches!(plan.control, Control::Own { .. });
    for emitted in 0..length * plan.copies {
        let position = emitted % length;
        let instruction = &body.instructions[position];
        out.line(format_args!("{}:", labels.marks[emitted]));
        let destination = match body.roles[position] {
            Role::Plain => {
                out.instruction(instruction, &symbols)?;
                continue;
            }
            Role::BackEdge if is_own => &top,
            Role::BackEdge => continue,
            Role::Inner(to) => &labels.marks[emitted - position + to],
            Role::Side if is_own && body.exit == Some(position) => way_out,
            Role::Side => &labels.marks[emitted + 1],
        };
        let site = out.branch(instruction, destination);
        if body.roles[position] == Role::Side
            && destination != way_out
            && (target.is_reversible)(instruction)
        {
            labels.sides.push(site);
        }
    }
    out.line(format_args!("{}:", labels.marks[length * plan.copies]));
    if let (false, Control::Added { register }) = (body.is_call, plan.control) {
        (target.count)(out, register, if body.restarts() { &again } else { &top });
    }
    out.line(format_args!("{exit}:"));
    out.leave(body.instructions, Purpose::Timing);
    Ok(labels)
}

fn set_up(out: &mut Assembly, caller: &Caller, symbols: &Symbols) -> Result<(), Error> {
    for copy in &caller.before {
        out.instruction(copy, symbols)?;
    }
    for number in caller.fresh.iter().filter_map(|it| it.number()) {
        let first_value = format!("portwise_state+{}", layout::general(number));
        (out.target.load_word)(out, number, &first_value);
    }
    for copy in &caller.after {
        out.instruction(copy, symbols)?;
    }
    Ok(())
}

/// The words of a `struct region`, after writing the tables that it points to.
fn record(out: &mut Assembly, name: String, plan: &Plan, labels: Labels) -> Vec<String> {
    let place = |place: Place| match place {
        Place::Register(number) => [number.into(), 0],
        Place::Memory { address, bytes } => [address, bytes.into()],
    };
    let (has_witness, drift, witness) = match plan.control {
        Control::Own { witness, drift } => (1, drift, witness),
        Control::Added { .. } => (0, 0, Place::Register(0)),
    };
    let trips = [
        plan.trips.short,
        plan.trips.long,
        plan.trips.jitter,
        plan.fill,
    ];
    let numbers = (trips.map(|each| each as i64).into_iter())
        .chain([has_witness, drift])
        .chain(place(witness));
    let mut words: Vec<String> = [name].into_iter().chain(texts(numbers)).collect();
    let settings = (plan.settings.iter())
        .flat_map(|&(at, value)| place(at).into_iter().chain([value.base, value.per_trip]));
    let used = plan.used.iter().flat_map(|&(start, end)| [start, end]);
    for (entries, width) in [
        (texts(settings), 4),
        (texts(used), 2),
        (labels.marks, 1),
        (labels.sides, 1),
    ] {
        let label = out.new_label();
        out.table(&label, &entries);
        words.extend([label, (entries.len() / width).to_string()]);
    }
    words
}

fn texts(numbers: impl Iterator<Item = i64>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}
