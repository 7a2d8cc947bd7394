/* Runs code and constants from RAM, where no miss of the flash cache can make a beacon late.
 *
 * cortex-m-rt's script includes this before its own sections, so these patterns match first. */

/* The reset handler calls this before it has filled RAM. Both stay in flash. */
SECTIONS {
    .pre_init : {
        *(.text.DefaultPreInit);
        /* What is loaded next then needs the same padding in flash as in RAM. */
        . = ALIGN(8);
    } > FLASH
} INSERT AFTER .rodata;

/* The reset handler copies whatever follows .data along with it. */
SECTIONS {
    .ram_code : ALIGN(8) {
        *(.text .text.*);
        *(.rodata .rodata.*);
        . = ALIGN(4);
    } > RAM AT > FLASH
} INSERT AFTER .data;

ASSERT(LOADADDR(.ram_code) - LOADADDR(.data) == ADDR(.ram_code) - ADDR(.data),
    "the code would be copied to the wrong place in RAM");
