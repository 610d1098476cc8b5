package vector

// Set makes row i a view of src's row j: text is shared, not copied. The types must have the same shape.
func (v *Vector) Set(i int, src *Vector, j int) { v.set(i, src, j, false) }

// Copy makes row i a copy of src's row j that outlives src's batch.
func (v *Vector) Copy(i int, src *Vector, j int) { v.set(i, src, j, true) }

func (v *Vector) set(i int, src *Vector, j int, ownText bool) {
	if src.IsNull(j) {
		v.SetNull(i)
		return
	}
	switch v.layout {
	case LayoutInts:
		if src.IsWide(j) {
			v.SetBig(i, src.Big(j))
		} else {
			v.SetInt(i, src.Ints[j])
		}
	case LayoutFloats:
		v.SetFloat(i, src.Floats[j])
	case LayoutTexts:
		if ownText {
			v.CopyText(i, src.Texts[j])
		} else {
			v.SetText(i, src.Texts[j])
		}
	case LayoutSpans:
		span := src.Spans[j]
		first := v.SetElements(i, span.Len())
		for c, child := range v.Children {
			for k := range span.Len() {
				child.set(first+k, src.Children[c], int(span.Start)+k, ownText)
			}
		}
	case LayoutStruct:
		for c, child := range v.Children {
			child.set(i, src.Children[c], j, ownText)
		}
		v.SetValid(i)
	}
}

// Gather sets the rows from first on to views of src's given rows. A negative row gives NULL.
func (v *Vector) Gather(first int, src *Vector, rows []int32) {
	for k, row := range rows {
		i, j := first+k, int(row)
		switch {
		case j < 0 || src.IsNull(j):
			v.SetNull(i)
		case v.layout == LayoutTexts:
			v.SetText(i, src.Texts[j])
		case v.layout == LayoutInts && src.Ints[j] != Wide:
			v.SetInt(i, src.Ints[j])
		case v.layout == LayoutFloats:
			v.SetFloat(i, src.Floats[j])
		default:
			v.set(i, src, j, false)
		}
	}
}

// Borrow makes v show src's given rows, and NULL for a negative one. Arrays and maps use the very elements
// of src, so a row costs the same however large its value is. From then on, only Borrow may change v.
func (v *Vector) Borrow(src *Vector, rows []int32) {
	// Reset must not reach children that are borrowed.
	children := v.Children
	v.Children = nil
	v.Reset(len(rows))
	v.Children = children
	if !v.Type.IsNested() {
		v.Gather(0, src, rows)
		return
	}
	for i, row := range rows {
		if row < 0 || src.IsNull(int(row)) {
			continue
		}
		if v.SetValid(i); v.layout == LayoutSpans {
			v.Spans[i] = src.Spans[row]
		}
	}
	if v.layout == LayoutSpans {
		v.Children = src.Children
		return
	}
	for i, member := range children {
		member.Borrow(src.Children[i], rows)
	}
}
