package heddle

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/connector"
	"github.com/heddledb/heddle/internal/session"
)

// dutyOf returns the work that the owner does for a relation, or nil.
func (c Config) dutyOf(r *catalog.Relation) session.Duty {
	if r.Connector != nil {
		return connector.Run
	}
	return nil
}
