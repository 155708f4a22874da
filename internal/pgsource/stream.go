package pgsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/heddledb/heddle/internal/bell"
)

const (
	// pulse is how often the slot is confirmed and PostgreSQL asked how far it has got, and so how often an idle source commits.
	pulse = time.Second
	// surveyPeriod is how long a change of the layout that touches no row can go unnoticed.
	surveyPeriod = 2 * time.Second
	// maxSilence is twice wal_sender_timeout, within which a server that is busy with other tables still speaks.
	maxSilence = time.Minute
	// maxWaiting and maxWaitingBytes bound what is read ahead. PostgreSQL keeps the rest.
	maxWaiting      = 4096
	maxWaitingBytes = 16 << 20
)

// receiver is the connection to the slot. It goes on confirming while a commit takes its time.
type receiver struct {
	conn      *pgconn.PgConn
	waiting   chan []byte
	room      *semaphore.Weighted
	confirmed atomic.Uint64 // an LSN that is durable here
}

// stream applies what the slot gives, until something fails or the layout changes.
func (s *source) stream(ctx context.Context) error {
	conn, err := s.connectToSender(ctx)
	if err != nil {
		return err
	}
	defer hangUp(conn)
	if err := s.release(ctx, s.upstream); err != nil {
		return err
	}
	err = pglogrepl.StartReplication(ctx, conn, quote(s.Slot), s.position, pglogrepl.StartReplicationOptions{
		PluginArgs: []string{"proto_version '1'", "publication_names " + literal(quote(cmp.Or(s.Publication, s.Slot)))},
	})
	if err := cmp.Or(s.checkSlot(ctx), err); err != nil { // now that nobody else can move it
		return err
	}
	s.post.Report("running")

	r := &receiver{conn: conn, waiting: make(chan []byte, maxWaiting), room: semaphore.NewWeighted(maxWaitingBytes)}
	r.confirmed.Store(uint64(s.position))
	ctx, end := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer conn.Conn().Close() // which ends their reading and writing
	defer end(nil)
	for _, help := range []func(context.Context) error{r.receive, r.confirm, s.watch} {
		helpers.Go(func() { end(s.post.Contain(func() error { return help(ctx) })) })
	}
	end((&applier{source: s, receiver: r}).run(ctx))
	return context.Cause(ctx)
}

// receive goes past the connection to its frontend, whose reading and writing share nothing.
func (r *receiver) receive(ctx context.Context) error {
	for {
		if err := r.conn.Conn().SetReadDeadline(time.Now().Add(maxSilence)); err != nil {
			return err
		}
		message, err := r.conn.Frontend().Receive()
		switch message := message.(type) {
		case nil:
			return fmt.Errorf("the connection to PostgreSQL is lost: %w", err)
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(message)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return errors.New("PostgreSQL is shutting down")
		case *pgproto3.CopyData:
			if err := r.room.Acquire(ctx, weight(message.Data)); err != nil {
				return err
			}
			select {
			case r.waiting <- bytes.Clone(message.Data):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func weight(message []byte) int64 { return int64(min(len(message), maxWaitingBytes)) }

// next returns a message of pgoutput's, or else the LSN before which PostgreSQL has no more transactions to send.
func (r *receiver) next(ctx context.Context) (pglogrepl.Message, pglogrepl.LSN, error) {
	var data []byte
	select {
	case data = <-r.waiting:
		r.room.Release(weight(data))
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
	if data[0] == pglogrepl.PrimaryKeepaliveMessageByteID {
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return nil, alive.ServerWALEnd, err
	}
	record, err := pglogrepl.ParseXLogData(data[1:])
	if err != nil {
		return nil, 0, err
	}
	message, err := pglogrepl.Parse(record.WALData)
	return message, 0, err
}

func (r *receiver) confirm(ctx context.Context) error {
	return every(ctx, pulse, func() error {
		return pglogrepl.SendStandbyStatusUpdate(ctx, r.conn,
			pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(r.confirmed.Load()), ReplyRequested: true})
	})
}

// watch has the ordinary connection to itself.
func (s *source) watch(ctx context.Context) error {
	return every(ctx, surveyPeriod, func() error {
		now, err := s.survey(ctx)
		if err == nil && !reflect.DeepEqual(now, s.layout) {
			return errRedefined
		}
		return err
	})
}

func every(ctx context.Context, period time.Duration, do func() error) error {
	for {
		if bell.Sleep(ctx, period) != nil {
			return ctx.Err()
		}
		if err := do(); err != nil {
			return err
		}
	}
}
