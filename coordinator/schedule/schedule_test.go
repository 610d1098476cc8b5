package schedule

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// simulation plays the metastore and the workers. A worker that leaves keeps its number, as a draining one with nothing.
type simulation struct {
	Cluster
	grants, releases, newStandbys int
}

func newSimulation(standbys int, zones ...string) *simulation {
	s := &simulation{Cluster: Cluster{Standbys: standbys}}
	s.join(zones...)
	return s
}

func (s *simulation) join(zones ...string) {
	for _, zone := range zones {
		s.Workers = append(s.Workers, Worker{Zone: zone})
	}
}

func (s *simulation) add(partitions int, stateful bool) {
	group := len(s.Tasks)
	for partition := range partitions {
		task := Task{Group: group, Stateful: stateful, Holder: None, Target: None}
		if !stateful {
			// All read one topic.
			task.Input = 1 + partition
		}
		s.Tasks = append(s.Tasks, task)
	}
}

func (s *simulation) kill(worker int) {
	s.Workers[worker].Draining = true
	for i := range s.Tasks {
		t := &s.Tasks[i]
		if t.Holder == worker {
			t.Holder, t.Releasing = None, false
		}
		if t.Target == worker {
			t.Target = None
		}
		t.Standbys = slices.DeleteFunc(t.Standbys, func(w int) bool { return w == worker })
		t.Copies = slices.DeleteFunc(t.Copies, func(c Copy) bool { return c.Worker == worker })
	}
}

// plan carries one plan out, and checks what must hold of every step.
func (s *simulation) plan(t testing.TB) []Step {
	t.Helper()
	steps := Plan(s.Cluster)
	for _, step := range steps {
		task := &s.Tasks[step.Task]
		if step.Grant != None {
			if task.Holder != None || !s.Workers[step.Grant].usable() {
				t.Fatalf("%+v grants %+v wrongly", step, task)
			}
			task.Holder = step.Grant
			s.grants++
		}
		if step.Release {
			if step.Target != None && task.warmth(step.Target) < 2 {
				t.Fatalf("%+v releases %+v before its target is warm", step, task)
			}
			task.Releasing = true
			s.releases++
		}
		for _, w := range step.Standbys {
			if w == task.Holder || w == step.Target {
				t.Fatalf("%+v has a standby on a worker with another role in %+v", step, task)
			}
			if !slices.Contains(task.Standbys, w) {
				s.newStandbys++
			}
		}
		task.Target, task.Standbys = step.Target, step.Standbys
	}
	return steps
}

// work lets the workers catch up and let go, each with the given probability. It says whether any had something to do.
func (s *simulation) work(random *rand.Rand, probability float64) (busy bool) {
	for i := range s.Tasks {
		t := &s.Tasks[i]
		followers := slices.Clip(t.Standbys)
		if t.Target != None {
			followers = append(followers, t.Target)
		}
		t.Copies = slices.DeleteFunc(t.Copies, func(c Copy) bool { return c.Worker == t.Holder })
		for j := range t.Copies {
			t.Copies[j].Warm = t.Copies[j].Warm && slices.Contains(followers, t.Copies[j].Worker)
		}
		for _, w := range followers {
			if t.warmth(w) < 2 {
				if busy = true; random.Float64() < probability {
					t.Copies = append(slices.DeleteFunc(t.Copies, func(c Copy) bool { return c.Worker == w }), Copy{w, true})
				}
			}
		}
		if t.Releasing {
			if busy = true; random.Float64() < probability {
				t.Copies = append(t.Copies, Copy{Worker: t.Holder})
				t.Holder, t.Releasing = None, false
			}
		}
	}
	return busy
}

func (s *simulation) settle(t testing.TB) {
	t.Helper()
	random := rand.New(rand.NewPCG(0, 0))
	for range 20 {
		if steps := s.plan(t); !s.work(random, 1) && len(steps) == 0 {
			return
		}
	}
	t.Fatalf("the plans do not come to rest: %+v", Plan(s.Cluster)[0])
}

// checkAtRest checks all that a settled cluster promises.
func (s *simulation) checkAtRest(t testing.TB) {
	t.Helper()
	load, zones := map[int]int{}, map[string]bool{}
	for w, worker := range s.Workers {
		if worker.usable() {
			load[w], zones[worker.Zone] = 0, true
		}
	}
	for _, task := range s.Tasks {
		if _, usable := load[task.Holder]; usable != (len(load) > 0) || !usable && task.Holder != None {
			t.Fatalf("%+v has the wrong holder", task)
		}
		if task.Holder == None {
			continue
		}
		load[task.Holder]++
		want := 0
		if task.Stateful {
			want = min(s.Standbys, len(load)-1)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(task.Standbys)))) != want {
			t.Fatalf("%+v should have %d standbys", task, want)
		}
		if want > 0 && len(zones) > 1 && !(&planner{Cluster: s.Cluster}).spansZones(&task) {
			t.Fatalf("%+v is all in one zone", task)
		}
	}
	if loads := slices.Collect(maps.Values(load)); len(loads) > 0 && slices.Max(loads)-slices.Min(loads) > tolerance(len(s.Tasks), len(loads)) {
		t.Fatalf("the loads are uneven: %v", loads)
	}
}

// String shows each task as its holder, then ! if it is releasing, >target and +standbys. Workers are letters.
func (s *simulation) String() string {
	name := func(w int) string { return string("-ABCDEFGH"[w+1]) }
	var tasks []string
	for _, t := range s.Tasks {
		text := name(t.Holder)
		if t.Releasing {
			text += "!"
		}
		if t.Target != None {
			text += ">" + name(t.Target)
		}
		for _, w := range t.Standbys {
			text += "+" + name(w)
		}
		tasks = append(tasks, text)
	}
	return strings.Join(tasks, " ")
}

func TestScripts(t *testing.T) {
	// Each line is an event, after which one plan is carried out, and where the tasks then are.
	scripts := map[string]string{
		"a task with state warms up before it moves": `
			join x, stateful 2 = A A
			join x             = A+B A>B
			nothing            = A+B A>B
			work               = A+B A!>B
			work               = A+B B+A`,
		"a task without state moves at once": `
			join x, stateless 2 = A A
			join x              = A A!>B
			work                = A B`,
		"a warm standby takes over, whatever its load": `
			join x, stateful 1 = A
			join x             = A+B
			work, stateless 1  = A+B B
			join x, kill 0     = B+C B!>C`,
		"a restarted worker takes its state back": `
			join x, stateful 1             = A
			kill 0, join x, join x, copy 2 = C+B`,
		"a drain goes to the standby": `
			join x, stateful 1 = A
			join x             = A+B
			work, join x       = A+B
			drain 0            = A!>B
			work               = B+C`,
		"the last worker drains to nowhere": `
			join x, stateful 1 = A
			drain 0            = A!
			work               = -`,
		"a standby moves to a new zone": `
			join x, stateful 1 = A
			join x             = A+B
			join y             = A+C`,
		"nothing moves while a worker is absent": `
			join x, stateless 2           = A A
			absent 0, join x, stateless 1 = A A B`,
		"a move is called off when its target dies": `
			join x, stateful 2 = A A
			join x             = A+B A>B
			kill 1             = A A`,
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(1)
			for line := range strings.Lines(strings.TrimSpace(script)) {
				events, want, _ := strings.Cut(line, "=")
				for event := range strings.SplitSeq(events, ",") {
					s.happen(event)
				}
				if s.plan(t); s.String() != strings.TrimSpace(want) {
					t.Fatalf("after %s: got %s", strings.TrimSpace(line), s)
				}
			}
		})
	}
}

func (s *simulation) happen(event string) {
	verb, argument, _ := strings.Cut(strings.TrimSpace(event), " ")
	var n int
	_, _ = fmt.Sscan(argument, &n)
	switch verb {
	case "join":
		s.join(argument)
	case "stateful", "stateless":
		s.add(n, verb == "stateful")
	case "kill":
		s.kill(n)
	case "drain":
		s.Workers[n].Draining = true
	case "absent":
		s.Workers[n].Absent = true
	case "copy":
		s.Tasks[0].Copies = append(s.Tasks[0].Copies, Copy{Worker: n})
	case "work":
		s.work(rand.New(rand.NewPCG(0, 0)), 1)
	}
}

func TestRandomHistoriesComeToRest(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			zones := []string{"x", "y", "z"}[:1+random.IntN(3)]
			s := newSimulation(random.IntN(3), "x")
			for range 40 {
				switch worker := random.IntN(len(s.Workers)); random.IntN(8) {
				case 0, 1:
					s.join(zones[random.IntN(len(zones))])
				case 2:
					s.add(1+random.IntN(12), random.IntN(3) > 0)
				case 3:
					s.kill(worker)
				case 4:
					s.Workers[worker].Draining = true
				case 5:
					s.settle(t)
					s.checkAtRest(t)
				}
				before := fmt.Sprint(s.Cluster)
				if first := Plan(s.Cluster); fmt.Sprint(s.Cluster) != before || !reflect.DeepEqual(first, s.plan(t)) {
					t.Fatal("Plan is not a pure function")
				}
				s.work(random, 0.5)
			}
			s.settle(t)
			s.checkAtRest(t)
		})
	}
}

func TestGroupsAreSpreadOut(t *testing.T) {
	s := newSimulation(1, "x")
	for range 5 {
		s.add(4, true)
	}
	s.settle(t)
	s.join("x", "x", "x")
	s.settle(t)
	s.add(4, false)
	s.settle(t)
	together := map[groupOnWorker]int{}
	for _, task := range s.Tasks {
		together[groupOnWorker{task.Group, task.Holder}]++
	}
	if len(together) != len(s.Tasks) {
		t.Errorf("two tasks of one group share a worker: %s", s)
	}
}

func TestReadersOfAPartitionAreKeptTogether(t *testing.T) {
	s := newSimulation(1, "x", "x", "x")
	reads := func() int {
		places := map[[2]int]bool{}
		for _, task := range s.Tasks {
			if task.Input != 0 {
				places[[2]int{task.Input, task.Holder}] = true
			}
		}
		return len(places)
	}
	for query := range 10 {
		s.add(12, false)
		s.add(query, true)
		s.settle(t)
	}
	if s.checkAtRest(t); reads() != 12 || s.releases > 0 {
		t.Errorf("12 partitions are read %d times, after %d moves: %s", reads(), s.releases, s)
	}
	for _, event := range []string{"join x", "kill 0"} {
		s.happen(event)
		s.settle(t)
		if s.checkAtRest(t); reads() > 18 {
			t.Errorf("after %q, 12 partitions are read %d times: %s", event, reads(), s)
		}
	}
}

// largeCluster has 100,000 tasks, half of them stateful, on 1,000 workers in three zones.
func largeCluster() *simulation {
	s := newSimulation(1)
	for w := range 1000 {
		s.join(fmt.Sprint(w % 3))
	}
	for query := range 4000 {
		s.add(25, query%2 == 0)
	}
	return s
}

func TestLargeClusterMovesLittle(t *testing.T) {
	s := largeCluster()
	s.settle(t)
	s.checkAtRest(t)
	if s.releases != 0 {
		t.Errorf("%d tasks moved in a new cluster", s.releases)
	}
	// Each event must move a worker's share, which is about 100 tasks.
	for _, event := range []string{"join 0", "kill 500", "drain 7"} {
		s.grants, s.newStandbys = 0, 0
		s.happen(event)
		s.settle(t)
		s.checkAtRest(t)
		t.Logf("%s: %d tasks moved, %d standbys placed", event, s.grants, s.newStandbys)
		if s.grants < 95 || s.grants > 105 || s.newStandbys > 200 {
			t.Errorf("%s moved %d tasks and placed %d standbys", event, s.grants, s.newStandbys)
		}
	}
}

func BenchmarkPlace100000Tasks(b *testing.B) {
	s := largeCluster()
	for b.Loop() {
		Plan(s.Cluster)
	}
}

func BenchmarkCheck100000Tasks(b *testing.B) {
	s := largeCluster()
	s.settle(b)
	for b.Loop() {
		Plan(s.Cluster)
	}
}
