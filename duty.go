package heddle

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/link"
	"github.com/heddledb/heddle/internal/session"
)

// dutyOf returns the work that the owner does for a relation, or nil.
func (c Config) dutyOf(links *link.Site, r *catalog.Relation) session.Duty {
	if r.Connector != nil {
		return c.program().Run
	} else if r.Link != nil {
		return links.Duty(r)
	}
	return nil
}
