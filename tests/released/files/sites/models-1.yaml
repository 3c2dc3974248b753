model: models
