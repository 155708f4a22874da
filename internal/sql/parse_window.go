package sql

import "github.com/heddledb/heddle/internal/sqlerr"

func (p *parser) over() *Window {
	if p.is("(") {
		return p.window()
	}
	name := p.name()
	return &Window{Node: name.Node, Base: name.Text, Bare: true}
}

func (p *parser) namedWindow() NamedWindow {
	name := p.name()
	p.expect("as")
	return NamedWindow{name, p.window()}
}

var frameModes = map[string]FrameMode{"range": RangeFrame, "rows": RowsFrame, "groups": GroupsFrame}

func (p *parser) window() *Window {
	w := &Window{Node: p.here()}
	p.expect("(")
	if _, frame := frameModes[p.token.key()]; !frame && !p.is("partition") && p.token.isName() {
		w.Base = p.next()
	}
	if p.acceptPhrase("partition", "by") {
		w.PartitionBy = list(p, p.expr)
	}
	w.OrderBy = p.orderBy()
	if mode, ok := frameModes[p.token.key()]; ok {
		w.Frame = p.frame(mode)
	}
	p.expect(")")
	return w
}

func (p *parser) frame(mode FrameMode) *Frame {
	f := &Frame{Node: p.here(), Mode: mode, End: FrameBound{Kind: CurrentRow}}
	p.advance()
	between := p.accept("between")
	f.Start = p.frameBound()
	if between {
		p.expect("and")
		f.End = p.frameBound()
	}
	if problem := frameProblem(f.Start.Kind, f.End.Kind); problem != "" {
		panic(failAt(f.Node, sqlerr.WindowingError, "%s", problem))
	}
	if p.accept("exclude") {
		f.Exclude = p.exclusion()
	}
	return f
}

func frameProblem(start, end BoundKind) string {
	switch {
	case start == UnboundedFollowing:
		return "frame start cannot be UNBOUNDED FOLLOWING"
	case end == UnboundedPreceding:
		return "frame end cannot be UNBOUNDED PRECEDING"
	case start <= end:
		return ""
	case start == CurrentRow:
		return "frame starting from current row cannot have preceding rows"
	}
	return "frame starting from following row cannot have preceding rows"
}

func (p *parser) frameBound() FrameBound {
	switch {
	case p.acceptPhrase("unbounded", "preceding"):
		return FrameBound{Kind: UnboundedPreceding}
	case p.acceptPhrase("unbounded", "following"):
		return FrameBound{Kind: UnboundedFollowing}
	case p.acceptPhrase("current", "row"):
		return FrameBound{Kind: CurrentRow}
	}
	offset := p.expr()
	if p.expectAny("preceding", "following") == "preceding" {
		return FrameBound{Preceding, offset}
	}
	return FrameBound{Following, offset}
}

func (p *parser) exclusion() Exclusion {
	switch {
	case p.acceptPhrase("current", "row"):
		return ExcludeCurrentRow
	case p.accept("group"):
		return ExcludeGroup
	case p.accept("ties"):
		return ExcludeTies
	}
	p.expect("no", "others")
	return ExcludeNoOthers
}
