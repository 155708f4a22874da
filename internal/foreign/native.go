package foreign

import (
	"context"
	"fmt"

	"github.com/heddledb/heddle/internal/value"
)

// Native makes the Finder of a function in Go, or says why that does not fit a table's columns and those of its key.
type Native func(columns, key []value.Field) (Finder, error)

// Guarded returns a Finder that ends with its context, and takes a panic for an error, whatever the program's own does.
// At most so many calls of that are under way at once, even if they never return.
func Guarded(find Finder, calls int) Finder {
	type outcome struct {
		found []Found
		err   error
	}
	running := make(chan struct{}, calls)
	return func(ctx context.Context, keys []value.Row) ([]Found, error) {
		select {
		case running <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		done := make(chan outcome, 1)
		go func() {
			var o outcome
			defer func() {
				if bug := recover(); bug != nil {
					o.err = fmt.Errorf("panic: %v", bug)
				}
				<-running
				done <- o
			}()
			o.found, o.err = find(ctx, keys)
		}()
		select {
		case o := <-done:
			return o.found, o.err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
