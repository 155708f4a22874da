package window

import (
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// function is a call of a window function that is not an aggregate.
type function struct {
	frame
	args []int // slots
	at   func(*function, *partition) (value.Value, error)
}

func (f *function) result(p *partition) (value.Value, error) { return f.at(f, p) }

var functions = map[string]func(*function, *partition) (value.Value, error){
	"row_number": rank(func(p *partition) int { return p.row }),
	"rank":       rank(func(p *partition) int { return p.peers().from }),
	"dense_rank": rank(func(p *partition) int { return p.group }),
	"percent_rank": func(_ *function, p *partition) (value.Value, error) {
		return value.Float(float64(p.peers().from) / float64(max(len(p.rows)-1, 1))), nil
	},
	"cume_dist": func(_ *function, p *partition) (value.Value, error) {
		return value.Float(float64(p.peers().to) / float64(len(p.rows))), nil
	},
	"ntile": (*function).tile,
	"lag":   func(f *function, p *partition) (value.Value, error) { return f.neighbour(p, -1), nil },
	"lead":  func(f *function, p *partition) (value.Value, error) { return f.neighbour(p, 1), nil },
	"first_value": func(f *function, p *partition) (value.Value, error) {
		return f.valueIn(p, f.extent(p), 0), nil
	},
	"last_value": func(f *function, p *partition) (value.Value, error) {
		rows := f.extent(p)
		return f.valueIn(p, rows, rows.len()-1), nil
	},
	"nth_value": (*function).nthValue,
}

func rank(before func(*partition) int) func(*function, *partition) (value.Value, error) {
	return func(_ *function, p *partition) (value.Value, error) { return value.Int(int64(before(p)) + 1), nil }
}

// tile deals the rows into buckets whose sizes differ by at most one, the larger first.
func (f *function) tile(p *partition) (value.Value, error) {
	buckets := p.rows[0].Get(f.args[0])
	if buckets.IsNull() {
		return value.Null, nil
	}
	if buckets.Int() <= 0 {
		return value.Null, sqlerr.New(sqlerr.InvalidArgumentForNtile, "argument of ntile must be greater than zero")
	}
	row, rows := int64(p.row), int64(len(p.rows))
	size, larger := rows/buckets.Int(), rows%buckets.Int()
	if row < larger*(size+1) {
		return value.Int(row/(size+1) + 1), nil
	}
	return value.Int((row-larger)/size + 1), nil
}

// neighbour is lag and lead, whose arguments are a value, perhaps a distance, and perhaps a default.
func (f *function) neighbour(p *partition, direction int) value.Value {
	distance := value.Int(1)
	if len(f.args) > 1 {
		distance = p.current(f.args[1])
	}
	switch row := p.row + direction*int(distance.Int()); {
	case distance.IsNull():
	case row >= 0 && row < len(p.rows):
		return p.rows[row].Get(f.args[0])
	case len(f.args) > 2:
		return p.current(f.args[2])
	}
	return value.Null
}

func (f *function) nthValue(p *partition) (value.Value, error) {
	n := p.current(f.args[1])
	if !n.IsNull() && n.Int() <= 0 {
		return value.Null, sqlerr.New(sqlerr.InvalidArgumentForNthValue, "argument of nth_value must be greater than zero")
	}
	return f.valueIn(p, f.extent(p), int(n.Int())-1), nil
}

// valueIn returns the first argument in the row of a frame that has the given number before it, if any.
func (f *function) valueIn(p *partition, rows extent, before int) value.Value {
	for _, s := range rows {
		if before >= 0 && before < s.len() {
			return p.rows[s.from+before].Get(f.args[0])
		}
		before -= s.len()
	}
	return value.Null
}
