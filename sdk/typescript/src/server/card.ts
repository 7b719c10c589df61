/** Builds the agent card for A2A 1.0 and 0.3, with the agent's requirements in an extension. */

import type { AgenticAgent } from '../agent.js';
import { GOVERNANCE, type JsonObject } from '../wire.js';

const A2UI_EXTENSION = 'https://a2ui.org/a2a-extension/a2ui/v0.9';

export function card(agent: AgenticAgent, url: string): JsonObject {
  const needs = {
    agUiUrl: `${url}/ag-ui`,
    supportsA2a: agent.supportsA2a,
    riskClassification: agent.riskClassification,
    capabilities: agent.capabilities,
    config: agent.config,
    requiredTools: agent.requiredTools.map((it) => ({ permissions: ['read', 'execute'], ...it })),
    newTools: agent.newTools.map((it) => ({ riskLevel: 'medium', ...it })),
    skills: agent.skills,
    newSkills: agent.newSkills.map((it) => ({ tags: [], visibility: 'private', ...it })),
    delegates: agent.delegates,
  };
  const description = agent.description || agent.name;
  const abilities = agent.capabilities.length ? agent.capabilities : [agent.name];
  return {
    name: agent.name,
    description,
    version: agent.version,
    supportedInterfaces: ['1.0', '0.3'].map((protocolVersion) => ({
      url: `${url}/`,
      protocolBinding: 'JSONRPC',
      protocolVersion,
    })),
    url: `${url}/`,
    protocolVersion: '0.3',
    preferredTransport: 'JSONRPC',
    capabilities: {
      streaming: true,
      extensions: [{ uri: GOVERNANCE, params: needs }, { uri: A2UI_EXTENSION }],
    },
    defaultInputModes: ['text/plain', '*/*'],
    defaultOutputModes: ['text/plain'],
    skills: abilities.map((id) => ({ id, name: id, description, tags: [id] })),
  };
}
