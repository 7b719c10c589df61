/** The tools and skills that an agent declares. `agentic register` reads them from its card. */

import type { JsonObject } from './wire.js';

export type Permission = 'read' | 'write' | 'execute';
export type RiskClassification = 'supervised' | 'semi-autonomous' | 'autonomous';

/** A tool that is already registered on the orchestrator. */
export interface ToolRequirement {
  toolId: string;
  /** The name to look for if no tool has that id. */
  name?: string;
  /** The default is `read` and `execute`. */
  permissions?: Permission[];
  conditions?: JsonObject;
}

/** A tool to create, and to grant to the agent. */
export interface ToolDefinition {
  name: string;
  mcpEndpoint: string;
  description?: string;
  riskLevel?: 'low' | 'medium' | 'high' | 'critical';
  category?: string;
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  /** The conditions of the tool's grant. */
  conditions?: JsonObject;
}

/** A skill that is already registered on the orchestrator. */
export interface SkillRequirement {
  skillId: string;
}

/** A skill to create, and to assign to the agent. */
export interface SkillDefinition {
  name: string;
  instructions: string;
  description?: string;
  category?: string;
  tags?: string[];
  visibility?: 'private' | 'tenant';
}
