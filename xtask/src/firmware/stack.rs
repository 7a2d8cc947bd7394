//! An upper bound on the stack of a Cortex-M0+ image that takes no interrupts.
//!
//! A function's frame is all that it pushes and subtracts from SP. The bound is the heaviest chain
//! of calls from the reset vector. A call through a register, which the compiler makes of repeated
//! calls to save space, may go to any function whose address is among the caller's constants.
//! Recursion, other indirect calls and any other growth of the stack are refused, since they would
//! defeat the bound. The boot ROM gets an allowance.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use object::read::elf::ElfFile32;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

pub type Elf<'a> = ElfFile32<'a, LittleEndian>;

/// The function through which an image calls the boot ROM, to write its flash.
const ROM_CALLER: &str = "call_rom";
/// For that function and the ROM's routines, which call each other three deep with no buffers.
const ROM_ALLOWANCE_BYTES: u32 = 160;

struct Code<'a> {
    base: u32,
    bytes: &'a [u8],
    /// Each function's end and name, by its start.
    functions: BTreeMap<u32, (u32, &'a str)>,
    /// Where instructions (true) and constants (false) begin.
    regions: BTreeMap<u32, bool>,
}

/// The heaviest chain of calls, as each function's name and frame, innermost first.
pub type Chain<'a> = Vec<(&'a str, u32)>;

pub fn bytes(chain: &Chain) -> u64 {
    chain.iter().map(|&(_, frame)| u64::from(frame)).sum()
}

pub fn deepest<'a>(elf: &Elf<'a>) -> Result<Chain<'a>> {
    let text = elf
        .section_by_name(".text")
        .context("the image has no code")?;
    let mut code = Code {
        base: text.address() as u32,
        bytes: text.data()?,
        functions: BTreeMap::new(),
        regions: BTreeMap::new(),
    };
    for symbol in elf
        .symbols()
        .filter(|symbol| symbol.section_index() == Some(text.index()))
    {
        let (start, name) = (symbol.address() as u32 & !1, symbol.name()?);
        if name.starts_with("$t") || name.starts_with("$d") {
            code.regions.insert(start, name.starts_with("$t"));
        } else if symbol.kind() == SymbolKind::Text && symbol.size() > 0 {
            code.functions
                .insert(start, (start + symbol.size() as u32, name));
        }
    }
    code.depth(elf.entry() as u32 & !1, &mut Vec::new())
}

impl<'a> Code<'a> {
    fn halfword(&self, address: u32) -> u32 {
        let at = (address - self.base) as usize;
        u16::from_le_bytes([self.bytes[at], self.bytes[at + 1]]).into()
    }

    fn word(&self, address: u32) -> u32 {
        self.halfword(address) | self.halfword(address + 2) << 16
    }

    fn depth(&self, start: u32, callers: &mut Vec<u32>) -> Result<Chain<'a>> {
        let &(end, name) = self
            .functions
            .get(&start)
            .with_context(|| format!("no function starts at {start:#x}"))?;
        if name.contains(ROM_CALLER) {
            return Ok(vec![(name, ROM_ALLOWANCE_BYTES)]);
        }
        ensure!(!callers.contains(&start), "{name} is recursive");
        let (frame, mut targets) = self.scan(start, end).with_context(|| name.to_owned())?;
        targets.sort_unstable();
        targets.dedup();
        callers.push(start);
        let mut deepest = Chain::new();
        for target in targets
            .into_iter()
            .filter(|target| !(start + 1..end).contains(target))
        {
            deepest = std::cmp::max_by_key(deepest, self.depth(target, callers)?, bytes);
        }
        callers.pop();
        deepest.push((name, frame));
        Ok(deepest)
    }

    /// A function's frame, and where it calls or jumps to.
    fn scan(&self, start: u32, end: u32) -> Result<(u32, Vec<u32>)> {
        let (mut frame, mut targets, mut constant) = (0, Vec::new(), None);
        let (mut next, mut named) = (start, Vec::new());
        while next < end {
            let (at, op) = (next, self.halfword(next));
            next += 2;
            if self
                .regions
                .range(..=at)
                .next_back()
                .is_some_and(|(_, is_code)| !is_code)
            {
                continue;
            }
            let loaded = constant.take();
            match op {
                // PUSH
                0xb400..=0xb5ff => frame += 4 * (op & 0x1ff).count_ones(),
                // SUB SP, #n
                0xb080..=0xb0ff => frame += 4 * (op & 0x7f),
                // LDR Rt, =constant
                0x4800..=0x4fff => {
                    let value = self.word(((at + 4) & !3) + 4 * (op & 0xff));
                    // A pointer to Thumb code is odd.
                    named.extend(Some(value ^ 1).filter(|it| self.functions.contains_key(it)));
                    constant = Some(value);
                }
                // ADD SP, Rm, which makes large frames
                _ if op & 0xff87 == 0x4485 => {
                    let change = loaded.context("it moves SP by an unknown amount")? as i32;
                    frame += change.min(0).unsigned_abs();
                }
                // MOV SP, Rm, which only undoes a frame if Rm was just taken from the frame pointer
                _ if op & 0xff87 == 0x4685 => {
                    let restores =
                        matches!(self.halfword(at - 2), 0x1e00..=0x1fff | 0x3800..=0x3fff);
                    ensure!(restores, "it sets SP");
                }
                // BLX
                0x4780..=0x47ff if !named.is_empty() => targets.extend(&named),
                // Any other BLX, and BX other than a return
                0x4700..=0x47ff if op != 0x4770 => bail!("it calls through a register"),
                // B
                0xe000..=0xe7ff => {
                    targets.extend(Some(relative(at, op << 1, 12)).filter(|&to| to != start))
                }
                0xe800.. => {
                    let second = self.halfword(next);
                    next += 2;
                    // BL, whose two further offset bits equal its sign within 4 MB
                    if second & 0xd000 == 0xd000 {
                        targets.push(relative(at, op << 12 | (second & 0x7ff) << 1, 23));
                    }
                }
                _ => {}
            }
        }
        Ok((frame, targets))
    }
}

/// The target of a branch at `at` whose signed offset is in the lowest `bits` bits of `offset`.
fn relative(at: u32, offset: u32, bits: u32) -> u32 {
    (at + 4).wrapping_add_signed((offset << (32 - bits)) as i32 >> (32 - bits))
}
