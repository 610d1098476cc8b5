package registry

import (
	"fmt"
	"slices"
)

// RuleSet holds the rules of a schema's data contract, such as the encryption of fields. Sluice runs none.
// Migration rules are left out: they do not bear on a record that is read with its writer's schema.
type RuleSet struct {
	// Domain rules check or change fields, and Encoding rules the whole payload.
	Domain   []Rule `json:"domainRules,omitempty"`
	Encoding []Rule `json:"encodingRules,omitempty"`
}

// Rule is one rule of a [RuleSet].
type Rule struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Mode is WRITE, READ or WRITEREAD.
	Mode     string `json:"mode"`
	Disabled bool   `json:"disabled,omitempty"`
}

// CheckWritable returns an error if a record's writer would have to run a rule.
func (s *Schema) CheckWritable() error {
	return refuse(slices.Concat(s.Rules.Domain, s.Rules.Encoding), "READ")
}

// CheckReadable returns an error if a payload cannot be decoded without running a rule.
func (s *Schema) CheckReadable() error { return refuse(s.Rules.Encoding, "WRITE") }

func refuse(rules []Rule, harmlessMode string) error {
	for _, rule := range rules {
		if !rule.Disabled && rule.Mode != harmlessMode {
			return fmt.Errorf("the schema has the %s rule %q, and Sluice cannot run a schema's rules", rule.Type, rule.Name)
		}
	}
	return nil
}
