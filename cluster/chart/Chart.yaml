apiVersion: v2
name: mitr
description: A gate between AI agents and their tools
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
