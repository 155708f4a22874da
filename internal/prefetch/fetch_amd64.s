#include "textflag.h"

// func fetch(places []Place)
TEXT ·fetch(SB), NOSPLIT, $0-24
	MOVQ places_base+0(FP), SI
	MOVQ places_len+8(FP), CX

place:
	DECQ CX
	JS   done
	MOVQ (SI), AX
	ADDQ $8, SI
	TESTQ AX, AX
	JEQ  done

line:
	PREFETCHT0 (AX)
	ADDQ       $63, AX // a line further, and one fewer to go
	TESTB      $63, AX
	JNE        line
	JMP        place

done:
	RET
