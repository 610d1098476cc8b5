#include "go_asm.h"
#include "textflag.h"

// Positions count from 8 bytes into the block, so that a word can be loaded before any of them.
#define INPUT    SI
#define OUTPUT   DI
#define SEEN     R8
#define LIMIT    R9  // the last position at which a match may start
#define AT       AX
#define FROM     BX
#define LITERALS R10 // the first byte that has not been written
#define FINISH   R11 // the end of the match
#define DISTANCE R12
#define FACTOR   R13
#define STRIDE   R15

// HASH is lz4Hash.
#define HASH(word, hash) \
	MOVQ  word, hash   \
	IMULQ FACTOR, hash \
	SHRQ  $(64-const_lz4HashBits), hash

// PROBE looks for a match at AT, and moves on if there is none.
#define PROBE(hash) \
	MOVL    (INPUT)(AT*1), DX    \
	MOVWLZX (SEEN)(hash*2), FROM \
	MOVW    AT, (SEEN)(hash*2)   \
	CMPL    DX, (INPUT)(FROM*1)  \
	JEQ     found                \
	ADDQ    STRIDE, AT

// LENGTH writes what a token leaves of a count. The last byte is written even if it is not needed, which saves a branch.
#define LENGTH(count, again, last) \
	LEAL -15(count), DX  \
again:                   \
	CMPL DX, $255        \
	JLT  last            \
	MOVB $255, (OUTPUT)  \
	INCQ OUTPUT          \
	SUBL $255, DX        \
	JMP  again           \
last:                    \
	MOVB DX, (OUTPUT)    \
	CMPL count, $15      \
	SBBQ $-1, OUTPUT

// func putLZ4MatchesAVX2(dst *byte, src []byte, seen *lz4Table) (written, read int)
TEXT ·putLZ4MatchesAVX2(SB), NOSPLIT, $0-56
	MOVQ dst+0(FP), OUTPUT
	MOVQ src_base+8(FP), INPUT
	MOVQ src_len+16(FP), LIMIT
	MOVQ seen+32(FP), SEEN
	ADDQ $8, INPUT
	SUBQ $(8+const_lz4VectorMargin), LIMIT
	MOVQ $-8, LITERALS
	MOVQ $1, AT
	MOVQ $const_lz4HashFactor, FACTOR

	// Four hashes are made before the first is stored, so that no load has to wait for the address of a store.
search:
	MOVQ AT, STRIDE
	SUBQ LITERALS, STRIDE
	SHRQ $const_lz4SkipShift, STRIDE
	ADDQ $const_lz4Stride, STRIDE
	LEAQ (AT)(STRIDE*4), DX
	CMPQ DX, LIMIT
	JGT  done
	LEAQ (INPUT)(AT*1), DX
	HASH((DX), CX)
	HASH((DX)(STRIDE*1), R11)
	HASH((DX)(STRIDE*2), R12)
	ADDQ STRIDE, DX
	HASH((DX)(STRIDE*2), R14)
	PROBE(CX)
	PROBE(R11)
	PROBE(R12)
	PROBE(R14)
	JMP  search

	// The match grows backwards by up to a word.
found:
	MOVQ    AT, FINISH
	MOVQ    AT, DISTANCE
	SUBQ    FROM, DISTANCE
	MOVQ    -8(INPUT)(AT*1), DX
	XORQ    -8(INPUT)(FROM*1), DX
	LZCNTQ  DX, DX
	SHRL    $3, DX
	SUBQ    DX, AT
	CMPQ    AT, LITERALS
	CMOVQLT LITERALS, AT

extend:
	VMOVDQU   (INPUT)(FINISH*1), Y0
	VPCMPEQB  (INPUT)(FROM*1), Y0, Y0
	VPMOVMSKB Y0, DX
	INCL      DX
	JNZ       differs
	ADDQ      $32, FINISH
	ADDQ      $32, FROM
	CMPQ      FINISH, LIMIT
	JLE       extend
	JMP       write

differs:
	TZCNTL DX, DX
	ADDQ   DX, FINISH

	// CX counts the literals and FROM the match's bytes past the least. The token has up to 15 of each.
write:
	MOVQ    AT, CX
	SUBQ    LITERALS, CX
	LEAQ    -const_lz4MinMatch(FINISH), FROM
	SUBQ    AT, FROM
	MOVL    $15, R14
	MOVL    R14, DX
	CMPL    CX, R14
	CMOVLLT CX, DX
	SHLL    $4, DX
	CMPL    FROM, R14
	CMOVLLT FROM, R14
	ORL     R14, DX
	MOVB    DX, (OUTPUT)
	INCQ    OUTPUT
	LENGTH(CX, moreLiterals, lastLiterals)
	MOVQ OUTPUT, DX
	ADDQ CX, OUTPUT

copy:
	VMOVDQU (INPUT)(LITERALS*1), Y0
	VMOVDQU Y0, (DX)
	ADDQ    $32, LITERALS
	ADDQ    $32, DX
	CMPQ    DX, OUTPUT
	JCS     copy
	MOVW    DISTANCE, (OUTPUT)
	ADDQ    $2, OUTPUT
	LENGTH(FROM, moreMatch, lastMatch)
	MOVQ    FINISH, AT
	MOVQ    FINISH, LITERALS
	JMP     search

done:
	SUBQ dst+0(FP), OUTPUT
	MOVQ OUTPUT, written+40(FP)
	ADDQ $8, LITERALS
	MOVQ LITERALS, read+48(FP)
	VZEROUPPER
	RET
