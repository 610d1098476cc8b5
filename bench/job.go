package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-sql/sluice/bench/dataset"
	"github.com/sluice-sql/sluice/bench/digest"
	"github.com/sluice-sql/sluice/bench/workload"
)

const (
	commitInterval = time.Second
	memoryBudget   = 1 << 30
	minSpan        = 0.1
	minEvents      = 10_000
)

// A job is one run of a workload. The SQL templates use its exported members.
type job struct {
	workload.Workload
	// ID names the sink, and is part of the name of every other topic that the job makes.
	ID, Kafka string

	data   dataset.Data
	want   digest.Digest
	cores  int
	commit time.Duration
	// A timed job is kept on its cores. A live job is fed while it runs.
	timed, live bool
	profile     bool

	registryURL, dir         string
	engineCPUs, brokerCPUs   string
	grpcAddress, httpAddress string
}

// Topic returns the topic of a source.
func (j *job) Topic(source dataset.Source) string {
	if j.live {
		return j.ID + "-" + string(source)
	}
	return topicName(j.Format, source, j.data)
}

func (j *job) input(source dataset.Source) *input {
	return &input{topic: j.Topic(source), Encoder: dataset.Encoder{Data: j.data, Source: source, Format: j.Format}}
}

// Results returns the sinks that are compared with the reference. The first is named by the ID alone.
func (j *job) Results() []string {
	topics := []string{j.ID}
	for n := 1; n < j.Sinks; n++ {
		topics = append(topics, fmt.Sprintf("%s-%d", j.ID, n))
	}
	return topics
}

// Encoding returns the name that the engines have for the format.
func (j *job) Encoding() string { return string(j.Format.Encoding()) }

func (j *job) memoryBytes() int64 { return cmp.Or(j.MemoryBytes, memoryBudget) }

// newJob computes the right result, which takes a while for much data.
func (b *bench) newJob(w workload.Workload, data dataset.Data) job {
	return job{
		Workload: w, Kafka: b.kafka, registryURL: b.registryURL, data: data, want: w.Reference(data),
		cores: b.cores, commit: commitInterval, timed: true,
	}
}

// prepare names a job, makes its topics and moves the broker off its cores.
func (b *bench) prepare(ctx context.Context, j *job) error {
	j.ID = "run" + strings.ToLower(rand.Text()[:8])
	topics := j.Results()
	for stage := range j.Stages {
		topics = append(topics, fmt.Sprintf("%s-%d", j.ID, stage+1))
	}
	if j.live {
		topics = append(topics, j.Topic(j.Sources[0]))
	} else if err := b.preload(ctx, j.Workload, j.data); err != nil {
		return err
	}
	if err := b.createTopics(ctx, j.Format, topics...); err != nil || !j.timed {
		return err
	}
	if err := b.warmInputs(ctx, j); err != nil {
		return err
	}
	var err error
	if j.engineCPUs, j.brokerCPUs, err = shareCPUs(j.cores); err != nil {
		return err
	}
	return pin(ctx, b.brokerPID, j.brokerCPUs)
}

// cleanUp deletes the topics of a job that has ended.
func (b *bench) cleanUp(ctx context.Context, id string) error {
	listed, err := b.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	topics := slices.DeleteFunc(listed.Names(), func(topic string) bool { return !strings.Contains(topic, id) })
	_, err = b.admin.DeleteTopics(ctx, topics...)
	return err
}
