package starlet

import "go.starlark.net/syntax"

// Starlark's interpreter counts steps but not memory, and compares only values of one type. So before a script is compiled,
// all in it that can make a value or compare two becomes a call of a built-in, by a name that no script can write.

const (
	madeName   = "<made>"   // counts its argument as new
	entryName  = "<entry>"  // counts one entry of a dict
	intoName   = "<into>"   // does that if its argument is a dict
	methodName = "<method>" // meters its argument, if that is a built-in
)

func operatorName(op syntax.Token) string { return "<" + op.String() + ">" }

func call(name string, at syntax.Position, args ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: name}, Lparen: at, Args: args, Rparen: at}
}

func rewriteAll(statements []syntax.Stmt) (rewritten []syntax.Stmt) {
	for _, statement := range statements {
		switch s := statement.(type) {
		case *syntax.AssignStmt:
			if rewrite(&s.RHS); s.Op == syntax.EQ {
				rewriteTarget(s.LHS)
			} else {
				rewritten = append(rewritten, spellOut(s)...)
			}
		case *syntax.DefStmt:
			rewriteDefaults(s.Params)
			s.Body = rewriteAll(s.Body)
		case *syntax.ExprStmt:
			rewrite(&s.X)
		case *syntax.ForStmt:
			rewriteTarget(s.Vars)
			rewrite(&s.X)
			s.Body = rewriteAll(s.Body)
		case *syntax.IfStmt:
			rewrite(&s.Cond)
			s.True, s.False = rewriteAll(s.True), rewriteAll(s.False)
		case *syntax.ReturnStmt:
			rewrite(&s.Result)
		case *syntax.WhileStmt:
			rewrite(&s.Cond)
			s.Body = rewriteAll(s.Body)
		}
		rewritten = append(rewritten, statement)
	}
	return rewritten
}

// spellOut turns x += y into x = <+=>(x, y). It returns statements to go before, which evaluate the parts of x once.
func spellOut(s *syntax.AssignStmt) (before []syntax.Stmt) {
	variable := func(name string) syntax.Expr { return &syntax.Ident{NamePos: s.OpPos, Name: name} }
	var old syntax.Expr
	switch target := s.LHS.(type) {
	case *syntax.ParenExpr:
		s.LHS = target.X
		return spellOut(s)
	case *syntax.Ident:
		old = variable(target.Name)
	case *syntax.IndexExpr:
		rewrite(&target.X, &target.Y)
		before = []syntax.Stmt{
			&syntax.AssignStmt{OpPos: s.OpPos, Op: syntax.EQ, LHS: variable("<container>"), RHS: target.X},
			&syntax.AssignStmt{OpPos: s.OpPos, Op: syntax.EQ, LHS: variable("<index>"), RHS: target.Y},
		}
		target.X, target.Y = variable("<container>"), variable("<index>")
		old = &syntax.IndexExpr{X: variable("<container>"), Lbrack: target.Lbrack, Y: variable("<index>"), Rbrack: target.Rbrack}
	default: // which cannot be assigned to
		rewriteTarget(target)
		return nil
	}
	s.Op, s.RHS = syntax.EQ, call(operatorName(s.Op), s.OpPos, old, s.RHS)
	return before
}

func rewriteTarget(target syntax.Expr) {
	var parts []syntax.Expr
	switch t := target.(type) {
	case *syntax.IndexExpr:
		rewrite(&t.X, &t.Y)
		t.X = call(intoName, t.Lbrack, t.X)
	case *syntax.DotExpr:
		rewrite(&t.X)
	case *syntax.ParenExpr:
		rewriteTarget(t.X)
	case *syntax.ListExpr:
		parts = t.List
	case *syntax.TupleExpr:
		parts = t.List
	}
	for _, part := range parts {
		rewriteTarget(part)
	}
}

func rewriteDefaults(params []syntax.Expr) {
	for _, param := range params {
		if optional, ok := param.(*syntax.BinaryExpr); ok {
			rewrite(&optional.Y)
		}
	}
}

func rewriteList(list []syntax.Expr) {
	for i := range list {
		rewrite(&list[i])
	}
}

// rewrite replaces the expression in each place, which may be nil.
func rewrite(places ...*syntax.Expr) {
	for _, place := range places {
		*place = rewritten(*place)
	}
}

func rewritten(e syntax.Expr) syntax.Expr {
	switch e := e.(type) {
	case *syntax.BinaryExpr:
		if rewrite(&e.X, &e.Y); e.Op != syntax.AND && e.Op != syntax.OR && e.Op != syntax.EQ {
			return call(operatorName(e.Op), e.OpPos, e.X, e.Y)
		}
	case *syntax.UnaryExpr:
		if rewrite(&e.X); e.Op == syntax.STAR || e.Op == syntax.STARSTAR {
			e.X = call(madeName, e.OpPos, e.X)
		} else if _, constant := e.X.(*syntax.Literal); !constant && e.Op != syntax.NOT {
			return call(madeName, e.OpPos, e)
		}
	case *syntax.CallExpr:
		rewrite(&e.Fn)
		rewriteList(e.Args)
	case *syntax.CondExpr:
		rewrite(&e.Cond, &e.True, &e.False)
	case *syntax.DictEntry:
		rewrite(&e.Key, &e.Value)
		e.Key = call(entryName, e.Colon, e.Key)
	case *syntax.DotExpr:
		rewrite(&e.X)
		return call(methodName, e.Dot, e)
	case *syntax.IndexExpr:
		rewrite(&e.X, &e.Y)
	case *syntax.ParenExpr:
		rewrite(&e.X)
	default:
		if at, makes := rewriteMaker(e); makes {
			return call(madeName, at, e)
		}
	}
	return e
}

// rewriteMaker rewrites the parts of an expression whose value is always new, and reports whether e is one.
func rewriteMaker(e syntax.Expr) (at syntax.Position, makes bool) {
	switch e := e.(type) {
	case *syntax.Comprehension:
		rewrite(&e.Body)
		for _, clause := range e.Clauses {
			if loop, ok := clause.(*syntax.ForClause); ok {
				rewriteTarget(loop.Vars)
				rewrite(&loop.X)
			} else {
				rewrite(&clause.(*syntax.IfClause).Cond)
			}
		}
		return e.Lbrack, true
	case *syntax.DictExpr:
		rewriteList(e.List)
		return e.Lbrace, true
	case *syntax.LambdaExpr:
		rewriteDefaults(e.Params)
		rewrite(&e.Body)
		return e.Lambda, true
	case *syntax.ListExpr:
		rewriteList(e.List)
		return e.Lbrack, true
	case *syntax.SliceExpr:
		rewrite(&e.X, &e.Lo, &e.Hi, &e.Step)
		return e.Lbrack, true
	case *syntax.TupleExpr:
		rewriteList(e.List)
		return syntax.Start(e), true
	}
	return at, false
}
