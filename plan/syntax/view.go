package syntax

// CreateView is "CREATE [OR REPLACE] VIEW name AS query".
type CreateView struct {
	Range
	OrReplace, IfNotExists bool
	Name                   Name
	As                     *Query
}

// DropView is "DROP VIEW name".
type DropView struct {
	Range
	IfExists, Cascade bool
	Name              Name
}

func (*CreateView) statement() {}
func (*DropView) statement()   {}

// createView reads what follows CREATE [OR REPLACE] VIEW.
func (p *parser) createView(orReplace bool) *CreateView {
	s := &CreateView{OrReplace: orReplace, IfNotExists: p.ifNotExists(), Name: p.sourceName()}
	if p.at("(") || p.at("WITH") {
		p.fail(p.peek(0), "a view has no topic, and takes its columns from its query").suggest("write CREATE VIEW name AS SELECT ...")
	}
	p.expect("AS")
	s.As = p.query()
	return s
}

// changes reads "CHANGES(name)" or "CHANGES(SELECT ...)".
func (p *parser) changes(r *Relation) {
	p.expect("CHANGES")
	if r.Changes = true; p.at("(", "SELECT") || p.at("(", "WITH") {
		r.Subquery = p.subquery()
		return
	}
	p.expect("(")
	r.Name = p.sourceName()
	p.expect(")")
}
