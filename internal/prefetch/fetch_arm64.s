#include "textflag.h"

// func fetch(places []Place)
TEXT ·fetch(SB), NOSPLIT, $0-24
	MOVD places_base+0(FP), R0
	MOVD places_len+8(FP), R1

place:
	CBZ    R1, done
	SUB    $1, R1
	MOVD.P 8(R0), R2
	CBZ    R2, done

line:
	PRFM (R2), PLDL1KEEP
	ADD  $63, R2 // a line further, and one fewer to go
	TST  $63, R2
	BNE  line
	B    place

done:
	RET
