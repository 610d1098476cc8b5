package kafka

// NewProducerOfProtocol can be told to use the older protocol of transactions on a broker that has both.
var NewProducerOfProtocol = newProducer
