package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// projection makes an operator's output rows. What it takes over from its input's is copied, and not read.
type projection struct {
	pieces  []piece
	width   int
	passes  bool // the output is the first row, whatever it holds
	leads   bool // it is the leading slots of that
	builder value.Builder
}

// piece is an expression, or else some slots that lie side by side in one row.
type piece struct {
	eval        expr.Eval
	row         expr.ColumnID
	from, count int
}

func newProjection(outputs []*expr.Expr) projection {
	p := projection{width: len(outputs), passes: outputs == nil}
	for _, e := range outputs {
		next := pieceOf(e)
		if last := len(p.pieces) - 1; last >= 0 && p.pieces[last].goesOnWith(next) {
			p.pieces[last].count++
		} else {
			p.pieces = append(p.pieces, next)
		}
	}
	p.leads = len(p.pieces) == 1 && p.pieces[0].row == firstRow && p.pieces[0].from == 0
	return p
}

func pieceOf(e *expr.Expr) piece {
	for side, row := range rowColumns {
		if slot := slotOf(e, side); slot >= 0 {
			return piece{row: row.Column, from: slot, count: 1}
		}
	}
	return piece{eval: expr.Compile(e, nil)}
}

func (p piece) goesOnWith(next piece) bool {
	return p.eval == nil && next.row == p.row && next.from == p.from+p.count
}

func (p *projection) row(env *expr.Env) (value.Row, error) {
	if row := env.Columns[firstRow].List(); p.passes || p.leads && row != "" && row.Len() == p.width {
		return row, nil
	}
	p.builder.Begin(p.width)
	for i := range p.pieces {
		if piece := &p.pieces[i]; piece.eval == nil {
			p.builder.Copy(env.Columns[piece.row].List(), piece.from, piece.count)
		} else if v, err := piece.eval(env); err == nil {
			p.builder.Add(v)
		} else {
			return "", err
		}
	}
	return p.builder.Row(), nil
}
