package heddle

import (
	"context"

	"github.com/heddledb/heddle/internal/govalue"
)

// public returns an error as an *Error, and nil as nil.
func public(err error) error { return publicIn(context.Background(), err) }

// publicIn is public for a call that ctx may have ended.
func publicIn(ctx context.Context, err error) error { return govalue.Error(ctx, err) }
