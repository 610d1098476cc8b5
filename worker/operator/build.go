package operator

import (
	"errors"

	sluicev1 "github.com/sluice-sql/sluice/proto/sluice/v1"
)

func (p *Pipeline) build(fragment *sluicev1.Fragment) error {
	for _, n := range fragment.GetNodes() {
		if len(n.Inputs) > 0 {
			return errors.New("this Sluice does not know the node's operator")
		}
		p.leaves = append(p.leaves, n)
	}
	return nil
}
