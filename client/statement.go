package client

import (
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// statement is one that a connection has prepared. Its values travel as text, but for bytes, which that would double.
type statement struct {
	*pgconn.StatementDescription
	formats []int16 // of its columns
	decoder any     // that its rows last went through; may be nil
}

func newStatement(described *pgconn.StatementDescription) *statement {
	s := &statement{StatementDescription: described, formats: make([]int16, len(described.Fields))}
	for i := range s.Fields {
		if s.Fields[i].DataTypeOID == pgtype.ByteaOID {
			s.Fields[i].Format, s.formats[i] = pgproto3.BinaryFormat, pgproto3.BinaryFormat
		}
	}
	return s
}

// call is one run of a statement.
type call struct {
	sql    string
	args   []any
	reads  bool                   // see reading
	accept func(*statement) error // fails if its columns will not do; may be nil
	result *pgconn.Result

	// In a Pipeline.
	done      chan error
	borrowing sync.Mutex // held while args are in use
	abandoned bool       // its caller has gone, and has taken them back
}

// bind returns the arguments as they are sent. They may share memory with the caller's.
func (k *call) bind(s *statement) (data [][]byte, formats []int16, err error) {
	others := k.args
	for i, arg := range k.args[:min(len(k.args), len(s.ParamOIDs))] {
		if _, raw := arg.([]byte); raw && s.ParamOIDs[i] == pgtype.ByteaOID {
			if formats == nil {
				formats, others = make([]int16, len(k.args)), slices.Clone(k.args)
			}
			formats[i], others[i] = pgproto3.BinaryFormat, nil
		}
	}
	if data, err = encode(others, s.ParamOIDs); err != nil {
		return nil, nil, err
	}
	for i, format := range formats {
		if format == pgproto3.BinaryFormat {
			data[i] = k.args[i].([]byte)
		}
	}
	if k.accept != nil {
		err = k.accept(s)
	}
	return data, formats, err
}

// run makes a call. A statement whose tables have changed since it was prepared is prepared again.
func (c *connection) run(ctx context.Context, k *call) error {
	alone, old := c.TxStatus() == 'I', c.statements[k.sql] != nil
	s, err := c.prepare(ctx, k.sql)
	if err != nil {
		return err
	}
	data, formats, err := k.bind(s)
	if stale := err != nil; !stale {
		k.result = c.ExecPrepared(ctx, s.Name, data, formats, s.formats).Read()
		if err = failureIn(ctx, k.sql, k.result.Err); err != nil && alone && !k.reads {
			err = failureOfCommit(ctx, k.sql, k.result.Err)
		}
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			return err
		}
	}
	if c.forget(ctx, k.sql); old && alone {
		return c.run(ctx, k)
	}
	return err
}
