/** The API's response types. `make openapi` generates this file, so do not edit it. */

export type Artifact = components['schemas']['Artifact'];
export type Applied = components['schemas']['Applied'];
export type AuditEvent = components['schemas']['AuditEvent'];
export type Caller = components['schemas']['Caller'];
export type Message = components['schemas']['Message'];
export type Run = components['schemas']['Run'];
export type RunStatus = components['schemas']['RunStatus'];
export type Session = components['schemas']['Session'];
export type Span = components['schemas']['Span'];
export type Surface = components['schemas']['Surface'];
export type SurfaceStatus = components['schemas']['SurfaceStatus'];
export type Trace = components['schemas']['Trace'];

interface components {
    schemas: {
        /** @description The run's agent cannot be reached, and the run is waiting for it. */
        AgentOutage: {
            attempts: number;
            cause: string;
            retryAt: string;
            since: string;
            until: string;
        };
        Applied: {
            changes: components["schemas"]["Change"][];
            diff?: components["schemas"]["ItemChange"][] | null;
            /** @description The fields that a dry run took to be unchanged, for lack of a secret. */
            notCompared?: string[] | null;
            warnings: string[];
        };
        Approvers: {
            /**
             * @description Groups whose members may answer.
             * @default []
             */
            groups?: string[];
            /**
             * @description The ids of users who may answer.
             * @default []
             */
            users?: string[];
        };
        Artifact: {
            createdAt: string;
            expiresAt: string | null;
            filename: string | null;
            id: string;
            mediaType: string;
            ownerId: string;
            purpose: components["schemas"]["Purpose"];
            runId: string | null;
            sha256: string;
            sizeBytes: number;
            userId: string;
        };
        AuditEvent: {
            actor: string;
            at: string;
            data: {
                [key: string]: unknown;
            };
            dimension: number;
            id: string;
            runId: string | null;
            type: string;
        };
        Caller: {
            groups: string[];
            id: string;
            roles: components["schemas"]["Role"][];
            tenantId: string;
        };
        Change: {
            /** @enum {string} */
            action: "created" | "updated" | "approved" | "deleted" | "unchanged";
            id: string;
            resource: string;
            token?: string | null;
        };
        /** @enum {string} */
        Choice: "approved" | "rejected" | "edited" | "succeeded" | "failed" | "retry" | "answered" | "declined" | "dismissed" | "connected" | "overtaken";
        ConnectView: {
            /** @enum {string} */
            per: "user" | "tenant";
            server: string;
            url: string;
        };
        /** @enum {string} */
        Erased: "all_but_result" | "all";
        Escalation: {
            /** @description How long after the request opens this stage begins. */
            afterSeconds: number;
            /** @description These approvers are added to those of the earlier stages. */
            approvers: components["schemas"]["Approvers"];
        };
        FieldChange: {
            after?: unknown;
            before?: unknown;
            path: (string | number)[];
        };
        FunctionCall: {
            arguments: string;
            name: string;
        };
        ItemChange: {
            fields: components["schemas"]["FieldChange"][];
            id: string;
            /** @description Its place in the request's list, if it is listed. */
            index?: number | null;
            resource: string;
        };
        Message: {
            content?: string | {
                [key: string]: unknown;
            }[] | null;
            encryptedValue?: string | null;
            error?: string | null;
            id: string;
            metadata?: {
                [key: string]: unknown;
            } | null;
            name?: string | null;
            /** @enum {string} */
            role: "developer" | "system" | "user" | "assistant" | "tool" | "reasoning";
            toolCallId?: string | null;
            toolCalls?: components["schemas"]["MessageToolCall"][] | null;
        };
        MessageToolCall: {
            encryptedValue?: string | null;
            function: components["schemas"]["FunctionCall"];
            id: string;
            /**
             * @default function
             * @constant
             */
            type?: "function";
        };
        ModelUsage: {
            /** @default 0 */
            cacheWriteInputTokens?: number;
            /** @default 0 */
            cachedInputTokens?: number;
            costUsd?: number | null;
            /** @default 0 */
            inputTokens?: number;
            model?: string | null;
            /** @default 0 */
            outputTokens?: number;
            provider?: string | null;
            /** @default 0 */
            totalTokens?: number;
        };
        /** @description A fact in words, for an approver. It may quote the call's content. */
        Note: {
            argument?: string | null;
            fact: string;
            text: string;
        };
        /** @enum {string} */
        Purpose: "input" | "output" | "tool_result";
        /** @description A rule that stopped a call. */
        Reason: {
            approvalPolicy?: string | null;
            cedar?: string | null;
            message: string;
            policy?: string | null;
            /** @enum {string} */
            rule: "policy" | "grant" | "risk_class" | "unknown_outcome" | "edit" | "guardrail" | "step" | "tool_change";
        };
        /** @description One set of people who must agree: an approval policy's, or the default. */
        Requirement: {
            /** @default false */
            admins?: boolean;
            /**
             * @description An approver may change the call's arguments.
             * @default false
             */
            allowEdit?: boolean;
            /**
             * @description An approver may allow the tool for the rest of the session.
             * @default false
             */
            allowStanding?: boolean;
            /** @description Who may approve or reject. */
            approvers: components["schemas"]["Approvers"];
            /**
             * @description Stages that add approvers when a request has waited too long.
             * @default []
             */
            escalation?: components["schemas"]["Escalation"][];
            /**
             * @description The person who asked cannot approve, nor can the service that acts for them.
             * @default true
             */
            excludeRequester?: boolean;
            /**
             * @description How long a request waits. If nobody has decided by then, the call fails.
             * @default 604800
             */
            expiresInSeconds?: number;
            /**
             * @description Approvers see only the call, and not the conversation that led to it.
             * @default false
             */
            hideConversation?: boolean;
            policy?: string | null;
            /**
             * @description How many different people must approve. One rejection settles it.
             * @default 1
             */
            quorum?: number;
        };
        /** @enum {string} */
        Role: "user" | "service" | "developer" | "auditor" | "admin";
        Run: {
            agentId: string;
            agentVersion: number;
            cancelRequested: boolean;
            chain: string[];
            /** @default false */
            contentWithheld?: boolean;
            createdAt: string;
            erased: components["schemas"]["Erased"] | null;
            error: components["schemas"]["RunError"] | null;
            evaluationId: string | null;
            finishedAt: string | null;
            /** @default [] */
            handedTo?: string[];
            id: string;
            input: string | {
                [key: string]: unknown;
            }[];
            output: string | null;
            parentRunId: string | null;
            protocol: components["schemas"]["RunProtocol"];
            retriedAs: string | null;
            retryOf: string | null;
            rootRunId: string;
            scheduleId?: string | null;
            sessionId: string;
            status: components["schemas"]["RunStatus"];
            step: string | null;
            structuredOutput: unknown;
            traceId: string;
            usage: components["schemas"]["Usage"];
            usageByModel: components["schemas"]["ModelUsage"][];
            userId: string;
            waitingForAgent: components["schemas"]["AgentOutage"] | null;
        };
        /** @description Why a run or a call failed. */
        RunError: {
            code: string;
            message: string;
        };
        /**
         * @description How a run gets its segments.
         * @enum {string}
         */
        RunProtocol: "ag-ui" | "a2a" | "call" | "manifest" | "record";
        /** @enum {string} */
        RunStatus: "queued" | "running" | "awaiting_input" | "paused" | "completed" | "failed" | "cancelled";
        Session: {
            agentId: string;
            createdAt: string;
            id: string;
            ownerId: string;
            runs: number;
            title: string;
            userId: string;
        };
        Span: {
            attributes: {
                [key: string]: string | number;
            };
            decision: string | null;
            endedAt: string | null;
            error: string | null;
            /** @enum {string} */
            kind: "run" | "segment" | "tool" | "wait";
            name: string;
            parentSpanId: string | null;
            runId: string;
            spanId: string;
            startedAt: string;
            status: string;
            usage: components["schemas"]["Tokens"] | null;
        };
        Surface: {
            canEdit: boolean;
            canStand: boolean;
            chain: string[];
            clientGoneAt: string | null;
            connect?: components["schemas"]["ConnectView"] | null;
            createdAt: string;
            decision: components["schemas"]["Choice"] | null;
            envelopes: {
                [key: string]: unknown;
            }[];
            expiresAt: string;
            id: string;
            kind: components["schemas"]["SurfaceKind"];
            /** @default [] */
            notes?: components["schemas"]["Note"][];
            originalArguments?: {
                [key: string]: unknown;
            } | null;
            reasons: components["schemas"]["Reason"][];
            request?: string | null;
            requestedBy: string;
            requirements: components["schemas"]["Requirement"][];
            rootRunId: string;
            runId: string;
            status: components["schemas"]["SurfaceStatus"];
            title: string;
            toolCall: components["schemas"]["ToolCall"] | null;
            votes: components["schemas"]["Vote"][];
        };
        /** @enum {string} */
        SurfaceKind: "tool_approval" | "outcome_unknown" | "agent" | "elicitation" | "review" | "client_tool" | "connect";
        /** @enum {string} */
        SurfaceStatus: "pending" | "resolved" | "expired" | "cancelled";
        Tokens: {
            inputTokens: number;
            outputTokens: number;
            totalTokens: number;
        };
        ToolCall: {
            arguments: {
                [key: string]: unknown;
            };
            name: string;
        };
        Trace: {
            spans: components["schemas"]["Span"][];
            traceId: string;
            truncated: boolean;
        };
        Usage: {
            costUsd: number | null;
            inputTokens: number;
            outputTokens: number;
            totalTokens: number;
        };
        Vote: {
            at: string;
            /** @default true */
            counts?: boolean;
            decision: components["schemas"]["Choice"];
            reason: string | null;
            userId: string;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
