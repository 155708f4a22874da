package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func (e *Editor) comment(s *sql.Comment) error {
	if s.Kind == sql.IndexObject {
		d, i, err := e.findIndex(s.Name, false)
		if err != nil {
			return err
		}
		d.Indexes[i].Comment = s.Comment
		return d.save()
	}
	r, err := e.find(s.Name, kindOf(s.Kind), false)
	if err != nil {
		return err
	}
	d := e.draft(r)
	place, err := d.commentOn(s)
	if err != nil {
		return err
	}
	*place = s.Comment
	return d.save()
}

// commentOn returns where the draft keeps the comment on itself, a column or a constraint.
func (d *draft) commentOn(s *sql.Comment) (*string, error) {
	if s.Column.Text != "" {
		slot, err := d.slot(s.Column)
		if err != nil {
			return nil, err
		}
		return &d.Columns[slot].Comment, nil
	}
	name := s.Constraint.Text
	if name == "" {
		return &d.Comment, nil
	} else if i := d.index(name); i >= 0 && d.Indexes[i].Constraint {
		return &d.Indexes[i].ConstraintComment, nil
	} else if i := slices.IndexFunc(d.Checks, func(c catalog.Check) bool { return c.Name == name }); i >= 0 {
		return &d.Checks[i].Comment, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", name, d.Name).At(s.Constraint.Pos)
}
