package heddle

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/connector"
	"github.com/heddledb/heddle/internal/foreign"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/value"
)

// Lookup is the source of a foreign table, in Go. See [Config.Lookups].
type Lookup struct {
	native foreign.Native
}

// NewLookup returns the Lookup that calls find for the rows that are not in a table's cache, or are too old. Key takes a
// primary key as the T of [Query] takes a row: it is the type of a lone column, or a struct with a field for each. Row is a
// struct whose fields go to columns, and need have none for the key.
//
// Find leaves out of its result the keys that have no row. Its error says that the source is down. It is called on the node
// that owns partition 0, from several goroutines at once, never while the database waits, and not when the log is replayed.
// It must return when ctx ends, and must not read the table that it is for.
func NewLookup[Key comparable, Row any](find func(ctx context.Context, keys []Key) (map[Key]Row, error)) Lookup {
	return Lookup{func(columns, key []value.Field) (foreign.Finder, error) {
		scan, err := govalue.NewScanner[Key](key)
		if err != nil {
			return nil, err
		}
		encoder, err := govalue.NewEncoder[Row](columns)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context, packed []value.Row) ([]foreign.Found, error) {
			found, keys, asked := make([]foreign.Found, len(packed)), make([]Key, len(packed)), []Key(nil)
			for i := range packed {
				if found[i].Refusal = scan(packed[i].AppendValues(nil), &keys[i]); found[i].Refusal == nil {
					asked = append(asked, keys[i])
				}
			}
			rows, err := find(ctx, asked)
			for i := range found {
				if row, ok := rows[keys[i]]; ok && found[i].Refusal == nil {
					found[i] = foundOf(encoder.Arguments(row), encoder.Columns, columns)
				}
			}
			return found, err
		}, nil
	}}
}

// foundOf returns the row that has some fields in the given places.
func foundOf(fields []any, places []int, columns []value.Field) foreign.Found {
	f := foreign.Found{Row: make([]value.Value, len(columns))}
	for i := 0; i < len(fields) && f.Refusal == nil; i++ {
		f.Row[places[i]], f.Refusal = govalue.Encode(fields[i], columns[places[i]].Type, time.UTC)
	}
	return f
}

func (c Config) program() connector.Program {
	natives := map[string]foreign.Native{}
	for name, l := range c.Lookups {
		natives[name] = l.native
	}
	return connector.Program{Lookups: natives}
}
