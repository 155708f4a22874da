package backtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// rules runs a script, and follows all in it that gives results.
type rules struct {
	db    *database
	only  []string
	print func(match)

	names    []string // of all that could be followed
	followed []*follower
}

// runScript commits each statement by itself, because a subscription sees only what is committed.
func (r *rules) runScript(ctx context.Context, file string, text []byte) error {
	for reader := script.NewReader(bytes.NewReader(text), file); ; {
		statement, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return r.checkOnly()
		} else if err != nil {
			return err
		}
		next := r.db.session.Catalog().NextID()
		if err = r.runStatement(ctx, statement, reader); err == nil {
			err = r.followCatalog(ctx, next)
		}
		if err != nil {
			return &script.Failure{Statement: statement, Cause: sqlerr.From(err)}
		}
		if err := r.collect(ctx); err != nil {
			return err
		}
	}
}

func (r *rules) runStatement(ctx context.Context, statement script.Statement, reader *script.Reader) error {
	parsed, err := sql.Parse(statement.Text)
	if err != nil || len(parsed) == 0 {
		return err
	}
	name := fmt.Sprintf("%s:%d", filepath.Base(statement.File), statement.Line)
	switch syntax := parsed[0].(type) {
	case *sql.Query:
		return r.follow(ctx, name, &sql.Subscribe{Text: syntax.Text, Query: syntax}, nil)
	case *sql.Subscribe:
		if syntax.Query != nil {
			return r.follow(ctx, name, syntax, nil)
		}
		relation, err := r.db.session.Find(syntax.Name)
		if err != nil || givesMatches(relation) { // it is followed already
			return err
		}
		return r.follow(ctx, shownName(relation), syntax, relation)
	case *sql.Begin, *sql.Commit:
		return nil // as for --init, they do nothing
	case *sql.Rollback:
		return sqlerr.Unsupported("ROLLBACK in a back-test")
	case *sql.AdvanceClock:
		return sqlerr.Unsupported("ADVANCE CLOCK in a back-test").
			WithHint("The events move the clock, and --until runs it on after them.")
	case *sql.Declare:
		return sqlerr.Unsupported("a cursor in a back-test").WithHint("Write the query alone, and its results are printed.")
	case *sql.Copy:
		if syntax.From {
			var data bytes.Buffer
			if err := reader.CopyData(&data); err != nil {
				return err
			}
			r.db.copyData = &data
		}
	}
	p, err := r.db.session.Prepare(ctx, parsed[0], nil)
	if err != nil {
		return err
	}
	return r.db.commit(ctx, p)
}

func givesMatches(r *catalog.Relation) bool { return r.Derived() || r.Noun() == catalog.Subscription }

// followCatalog follows what has been created from an ID on, and lets go of what has been dropped.
func (r *rules) followCatalog(ctx context.Context, from catalog.ID) error {
	now := r.db.session.Catalog()
	r.followed = slices.DeleteFunc(r.followed, func(f *follower) bool { return f.id != 0 && now.Relation(f.id) == nil })
	for id := from; id < now.NextID(); id++ {
		if relation := now.Relation(id); relation != nil && givesMatches(relation) {
			parsed, err := sql.Parse("SUBSCRIBE " + relation.Quoted())
			if err == nil {
				err = r.follow(ctx, shownName(relation), parsed[0].(*sql.Subscribe), relation)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rules) follow(ctx context.Context, name string, statement *sql.Subscribe, relation *catalog.Relation) error {
	r.names = append(r.names, name)
	f, err := newFollower(ctx, r.db, name, statement, relation)
	if err != nil {
		return err
	}
	f.shown = len(r.only) == 0 || containsFold(r.only, name)
	r.followed = append(r.followed, f)
	return nil
}

func (r *rules) checkOnly() error {
	for _, name := range r.only {
		if !containsFold(r.names, name) {
			return sqlerr.New(sqlerr.UndefinedObject, "--only: the script has no rule %q", name).
				WithDetail("It has: %s.", strings.Join(r.names, ", ")).Suggest(name, r.names)
		}
	}
	return nil
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// collect prints what the last commit has given, rule by rule in the order of the script.
func (r *rules) collect(ctx context.Context) error {
	now := time.UnixMicro(r.db.clock)
	for _, f := range r.followed {
		if err := f.collect(ctx, now, r.print); err != nil {
			return err
		}
	}
	return nil
}
