/** The base class of an agent. */

import type {
  RiskClassification,
  SkillDefinition,
  SkillRequirement,
  ToolDefinition,
  ToolRequirement,
} from './declarations.js';
import { exchangeOf } from './exchange.js';
import { runLoop } from './tool-loop.js';
import { AG_UI_INVOCATION, type AgentTurnRequest, type AgentTurnResponse } from './turns.js';
import type { JsonObject } from './wire.js';

/** One instance serves all sessions concurrently, so keep session state in `statePatch`. */
export abstract class AgenticAgent {
  name = 'agent';
  description = '';
  version = '0.1.0';
  capabilities: readonly string[] = [];
  riskClassification: RiskClassification = 'semi-autonomous';
  config: JsonObject = {};

  requiredTools: readonly ToolRequirement[] = [];
  newTools: readonly ToolDefinition[] = [];
  skills: readonly SkillRequirement[] = [];
  newSkills: readonly SkillDefinition[] = [];
  /** The agents that this one asks permission to call through `invoke_agent`. */
  delegates: readonly string[] = [];

  supportsA2a = true;
  /** Limits the agent's own loop over A2A. Over AG-UI the orchestrator's `maxSteps` applies. */
  maxTurns = 50;

  /** Returns one step: a reply, some tool calls, or a question for a person. */
  abstract onTurn(request: AgentTurnRequest): AgentTurnResponse | Promise<AgentTurnResponse>;

  /** Both endpoints call this. Over AG-UI the orchestrator runs the loop; over A2A, this does. */
  async onA2aMessage(request: AgentTurnRequest): Promise<AgentTurnResponse> {
    if (request.context[AG_UI_INVOCATION]) return this.onTurn(request);
    return runLoop(exchangeOf(request), (next) => this.onTurn(next), this.maxTurns);
  }
}
