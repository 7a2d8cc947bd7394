//! Stand-ins for routines that the compiler calls. Its own are weak symbols, so these win.

use core::arch::global_asm;

// Division in software takes longer the larger the tick grows, and the hardware takes eight cycles.
// The divider's state needs no saving, because no interrupt handler runs.
global_asm!(
    ".section .text.__aeabi_uidivmod, \"ax\"",
    ".global __aeabi_uidiv, __aeabi_uidivmod",
    ".type __aeabi_uidivmod, %function",
    ".thumb_func",
    "__aeabi_uidivmod:",
    "    movs r2, #{SIO_TOP_BYTE}",
    "    lsls r2, #24",
    "    str r0, [r2, #{UDIVIDEND}]",
    "    str r1, [r2, #{UDIVISOR}]",
    // Each branch takes two cycles.
    "    b 2f",
    "2:  b 2f",
    "2:  b 2f",
    "2:  b 2f",
    "2:  ldr r1, [r2, #{REMAINDER}]",
    "    ldr r0, [r2, #{QUOTIENT}]",
    "    bx lr",
    ".size __aeabi_uidivmod, . - __aeabi_uidivmod",
    ".thumb_set __aeabi_uidiv, __aeabi_uidivmod",
    SIO_TOP_BYTE = const 0xd0,
    UDIVIDEND = const 0x60,
    UDIVISOR = const 0x64,
    QUOTIENT = const 0x70,
    REMAINDER = const 0x74,
);

// The compiler's copying and filling take over a kilobyte to be fast on long blocks. Bare images
// have only short ones, and no kilobyte to spare. They have no USB either, whose registers the HAL
// clears with these routines and which must be written in whole words.
#[cfg(not(feature = "full"))]
global_asm!(
    // (destination, source, length)
    ".section .text.__aeabi_memcpy, \"ax\"",
    ".global __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8",
    ".type __aeabi_memcpy, %function",
    ".thumb_func",
    "__aeabi_memcpy:",
    "    b 3f",
    "2:  ldrb r3, [r1, r2]",
    "    strb r3, [r0, r2]",
    "3:  subs r2, #1",
    "    bhs 2b",
    "    bx lr",
    ".size __aeabi_memcpy, . - __aeabi_memcpy",
    ".thumb_set __aeabi_memcpy4, __aeabi_memcpy",
    ".thumb_set __aeabi_memcpy8, __aeabi_memcpy",
    // (destination, length, byte)
    ".section .text.__aeabi_memset, \"ax\"",
    ".global __aeabi_memset, __aeabi_memset4, __aeabi_memset8",
    ".type __aeabi_memset, %function",
    ".thumb_func",
    "__aeabi_memset:",
    "    b 3f",
    "2:  strb r2, [r0, r1]",
    "3:  subs r1, #1",
    "    bhs 2b",
    "    bx lr",
    ".size __aeabi_memset, . - __aeabi_memset",
    ".thumb_set __aeabi_memset4, __aeabi_memset",
    ".thumb_set __aeabi_memset8, __aeabi_memset",
    // (destination, length), which shares a section so that its short branch reaches.
    ".global __aeabi_memclr, __aeabi_memclr4, __aeabi_memclr8",
    ".type __aeabi_memclr, %function",
    ".thumb_func",
    "__aeabi_memclr:",
    "    movs r2, #0",
    "    b __aeabi_memset",
    ".size __aeabi_memclr, . - __aeabi_memclr",
    ".thumb_set __aeabi_memclr4, __aeabi_memclr",
    ".thumb_set __aeabi_memclr8, __aeabi_memclr",
);
